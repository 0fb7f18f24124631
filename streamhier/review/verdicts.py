"""A corpus's verdicts as a model takes them: by text for prediction, and by label for training."""

import numpy as np

from streamhier.features.identity import corpus_hashes
from streamhier.review.document import Document
from streamhier.review.records import Records
from streamhier.sparse import I32, Lists, group_by, offsets_of
from streamhier.store.corpus import Corpus
from streamhier.store.model import Verdicts


def verdicts_by_record(corpus: Corpus, records: Records) -> list[tuple[int, list[int]]]:
    """Return each record's text key and verdicts: an accepted category's number, or a rejected one's complement."""
    taxonomy, verdicts = corpus.taxonomy(), list(records.verdicts())
    named = {label for _, accepted, rejected in verdicts for label in (*accepted, *rejected)}
    successors = taxonomy.successors_by_id()
    named |= {new for old in named for new in successors.get(old, ())}
    numbers = {id_: number for number, id_ in enumerate(taxonomy.ids) if id_ in named and id_ not in successors}
    found = []
    for key, accepted, rejected in verdicts:
        yes, no = Document("", "", (), accepted, rejected).verdicts(successors)
        found.append(
            (key, [numbers[one] for one in yes if one in numbers] + [~numbers[one] for one in no if one in numbers])
        )
    return found


def verdicts_of(corpus: Corpus, document_counts: I32) -> Verdicts | None:
    """Return the verdicts on each text. Of several documents with one text, the later verdict on a label counts."""
    if not len((records := Records(corpus.group)).keys):
        return None
    by_text: dict[int, dict[int, int]] = {}
    for key, verdicts in verdicts_by_record(corpus, records):
        by_text.setdefault(key, {}).update({max(one, ~one): one for one in verdicts if one < 0 or document_counts[one]})
    keys = sorted(by_text)
    items = np.array([verdict for key in keys for verdict in by_text[key].values()], np.int32)
    return Verdicts(np.array(keys, np.uint64), offsets_of(np.array([len(by_text[key]) for key in keys])), items)


def rejections_of(corpus: Corpus) -> Lists | None:
    """Return, for each category, the documents for which it was rejected."""
    if not len((records := Records(corpus.group)).keys):
        return None
    keys = corpus_hashes(corpus, "keys")
    decided = np.flatnonzero(np.isin(keys, records.keys))
    number_of = dict(zip(keys[decided].tolist(), decided.tolist(), strict=True))
    by_record = zip(records.keys.tolist(), verdicts_by_record(corpus, records), strict=True)
    pairs = [(~one, number_of[key]) for key, (_, verdicts) in by_record for one in verdicts if one < 0]
    categories, documents = np.array(pairs, np.int32).reshape(-1, 2).T
    return group_by(categories, documents, corpus.facts.n_categories)
