"""The words that each category goes by: its names or, without any, the words of its id."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from streamhier.hierarchy.names import PREFERRED
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import I32, Strings

LONGEST_NAME = 200  # characters that count
N_JOINED = 6  # names of a category, that make one text
NEXT_STEP = re.compile(r"\s*[>/|:;\\→»›]+\s*|\s+-+\s+|--|\.(?=\w)")
NUMBER = re.compile(r"(?<![^\W_])\d+(?![^\W_])")
CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
WORD = re.compile(r"[^\W\d_]{3}|[^\W\x00-\x7f]")


def first_parents(taxonomy: Taxonomy) -> I32:
    """Return one parent of each category, or -1."""
    parents, (above, below) = np.full(taxonomy.n_categories, -1, np.int32), taxonomy.acyclic_edges()
    children, firsts = np.unique(below, return_index=True)
    parents[children] = above[firsts]
    return parents


def name_in_id(id_: str, parent_ids: Iterable[str]) -> str:
    """Return the words that an id is made of, if any. Of a path or an address, that is the last step."""
    for parent in parent_ids:
        if id_.startswith(parent) and (separator := NEXT_STEP.match(id_, len(parent))):
            id_ = id_[separator.end() :]
    if "://" in id_:
        id_ = re.split("[/#]", id_.rstrip("/>"))[-1]
    words = NUMBER.sub(" ", CAMEL_HUMP.sub(" ", id_)).replace("_", " ").strip(" .:-")
    return words if WORD.search(words) and not re.search(r"\w:\d", id_) else ""


def names_to_match(taxonomy: Taxonomy) -> Iterator[tuple[int, int, int, str]]:
    """Yield each name's category, kind, place in `all_names` and text, by category. An id's place is -1."""
    names, parents = taxonomy.all_names, first_parents(taxonomy)
    bounds = np.searchsorted(names.categories, np.arange(taxonomy.n_categories + 1))
    is_wanted = ~taxonomy.is_deprecated & ((np.diff(bounds) > 0) | (not taxonomy.numeric_ids))
    for category in map(int, np.flatnonzero(is_wanted)):
        for place in range(bounds[category], bounds[category + 1]):
            yield category, names.kinds[place], place, names.texts[place]
        if bounds[category] == bounds[category + 1]:
            above = [taxonomy.ids[parents[category]]] if parents[category] >= 0 else []
            yield category, PREFERRED, -1, name_in_id(taxonomy.ids[category], above)


def joined_names(taxonomy: Taxonomy) -> Strings:
    """Return each category's first names as one text, which is empty if it has none."""
    texts = [b""] * taxonomy.n_categories
    for category, names in groupby(names_to_match(taxonomy), itemgetter(0)):
        distinct = dict.fromkeys(name[-1][:LONGEST_NAME] for name in sorted(names, key=itemgetter(1)))
        texts[category] = ", ".join(islice(distinct, N_JOINED)).encode()
    return Strings.of_encoded(texts)
