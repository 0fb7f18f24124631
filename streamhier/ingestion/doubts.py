"""Warnings about a taxonomy: what had to be settled, and what looks like a mistake."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from streamhier.formats.categories import loosely
from streamhier.formats.source import quoted
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import I32, I64


def some_of(examples: Iterable[str]) -> str:
    first = list(islice(examples, 4))
    return ", ".join(first[:3] + ["..."] * (len(first) > 3))


def look_alikes(taxonomy: Taxonomy) -> list[tuple[int, int]]:
    """Pairs of categories whose ids differ only as one id typed twice might."""
    keys = np.fromiter((hash(loosely(id_)) for id_ in taxonomy.ids), np.int64)
    order = np.argsort(keys, kind="stable")
    places = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    return sorted(zip(order[places].tolist(), order[places + 1].tolist(), strict=True))


def doubts_about(taxonomy: Taxonomy, unknown: I32, counts: I64) -> Iterator[str]:
    """`unknown` are the labels that the hierarchy lacks, and `counts` each category's documents."""

    def show(category: int) -> str:
        return taxonomy.ids[category] if taxonomy.numeric_ids else quoted(taxonomy.ids[category])

    if len(unknown):
        subject = "1 label is" if len(unknown) == 1 else f"{len(unknown):,} labels are"
        place = "the root, or where its path says" if np.isin(unknown, taxonomy.children).any() else "the root"
        where = "in the hierarchy" if len(taxonomy.parents) else "among the ids of the names"
        unused = np.flatnonzero(counts == 0)
        is_most = len(unused) and 2 * len(unknown) > np.count_nonzero(counts)
        yield (
            f"{subject} not {where} ({some_of(map(show, unknown))}), with {counts[unknown].sum():,} uses. "
            + (f"The hierarchy or --names has ids such as {show(unused[-1])}. " if is_most else "")
            + f"Such a label hangs under {place}."
        )
    if len(edges := np.flatnonzero(taxonomy.closes_cycle)):
        examples = some_of(f"{show(taxonomy.parents[edge])} -> {show(taxonomy.children[edge])}" for edge in edges)
        subject = "1 edge closes a cycle" if len(edges) == 1 else f"{len(edges):,} edges close cycles"
        yield f"{subject} ({examples}). Training drops such edges."
    if counts[taxonomy.parents].any() and not counts[taxonomy.children].any():
        yield "No label has a parent in the hierarchy. If its columns are child then parent, add a header that says so."
    if not taxonomy.numeric_ids and (pairs := look_alikes(taxonomy)):
        examples = some_of(f"{show(one)} and {show(other)}" for one, other in pairs)
        yield f"Some categories differ only in letter case or punctuation ({examples}). They are kept apart."
