"""Ranking a text that is far longer than those which the model learned from, by its pieces and as a whole.

The whole has words for every label, so its scores say little. A label that many pieces speak for is likelier.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from streamhier.evidence.sources import sources_named
from streamhier.features.space import FeatureSpace
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.verdicts import overruled, verdicts_on
from streamhier.sparse import I64, Documents, Ranking, Strings, joined, offsets_of, owners_of, sliced, spans_within
from streamhier.store.model_facts import ModelFacts

SHORTEST_LONG, LONG_FACTOR = 2500, 6  # a long text has that many bytes, and that many times a training document's
SHORTEST_PIECE, LONGEST_PIECE = 100, 400  # characters
MOST_PIECES, MOST_SLOW_PIECES = 256, 12  # from the start of a text. The latter where a source of evidence is slow
HALF_WEIGHT_AT = 7000  # characters from the start
WHOLE_FLOOR, PIECES_FLOOR = 0.03, 0.0005  # added to the scores, since either search may miss a label
BEST_POWER, OTHERS_POWER = 0.6, 1.5  # with which held-out long texts reach the precision that is asked for
LEAST_SEARCH_BYTES, SEARCH_SHARE = 1 << 16, 100  # of pieces that are searched together; a batch's memory over them


def pieces_of(text: str, length: int) -> Iterator[str]:
    """Yield pieces of at most that length, which end between words where the script has spaces."""
    text, start = " ".join(text.split()), 0
    while start < len(text):
        space = text.rfind(" ", start + length // 2, start + length) if start + length < len(text) else -1
        stop = space + 1 if space > 0 else start + length
        yield text[start:stop]
        start = stop


def combined(whole: Ranking, pieces: Ranking, weights: np.ndarray, n_labels: int) -> Ranking:
    """Rank one text's labels by the geometric mean of their score in the whole and their mean score in the pieces.

    Few pieces speak even for a right label, so the best score is raised, but never above the whole's best.
    """
    categories, places = np.unique(np.concatenate([whole.categories, pieces.categories]), return_inverse=True)
    n_whole, shares = len(whole.scores), (weights / weights.sum())[owners_of(pieces.offsets)]
    in_whole = np.bincount(places[:n_whole], whole.scores, len(categories))
    in_pieces = np.bincount(places[n_whole:], pieces.scores * shares, len(categories))
    scores = np.sqrt((in_whole + WHOLE_FLOOR) * (in_pieces + PIECES_FLOOR))
    order = np.argsort(-scores, kind="stable")[:n_labels]
    best = scores[order[0]]
    scores = min(best**BEST_POWER, whole.scores.max()) * (scores[order] / best) ** OTHERS_POWER
    return Ranking(np.array([0, len(order)]), categories[order], scores.astype(np.float32))


@dataclass(frozen=True)
class LongTexts:
    space: FeatureSpace
    least_bytes: int
    piece_length: int
    most_pieces: int
    search_bytes: int

    @classmethod
    def of(cls, facts: ModelFacts, space: FeatureSpace, batch_bytes: int) -> "LongTexts | None":
        """Return None for a numeric model, and for one of a format that did not record its documents' size."""
        if not (usual := facts.text_bytes):
            return None
        is_slow = any(source.is_slow for source in sources_named(facts.sources))
        length = min(max(SHORTEST_PIECE, usual // 2), LONGEST_PIECE)
        most_pieces, search_bytes = (
            MOST_SLOW_PIECES if is_slow else MOST_PIECES,
            max(LEAST_SEARCH_BYTES, batch_bytes // SEARCH_SHARE),
        )
        return cls(space, max(SHORTEST_LONG, LONG_FACTOR * usual), length, most_pieces, search_bytes)

    def pieces(self, text: str) -> list[str]:
        start = text[: 2 * self.piece_length * self.most_pieces]  # half of it may be white space
        return list(islice(pieces_of(start, self.piece_length), self.most_pieces)) or [""]

    def long_among(self, texts: Strings) -> tuple[I64, I64]:
        """Return the places of the long texts, and about how many bytes their pieces have."""
        sizes = np.diff(texts.offsets)
        long = np.flatnonzero(sizes >= self.least_bytes)
        return long, sizes[long].clip(max=self.piece_length * self.most_pieces)

    def all_pieces(self, parts: list[Strings], spare_bytes: int) -> Documents | None:
        """Return the pieces of all long texts, if there is room to search them together with the texts."""
        found = [self.long_among(texts) for texts in parts]
        if not 0 < sum(sizes.sum() for _, sizes in found) <= min(self.search_bytes, spare_bytes // SEARCH_SHARE):
            return None
        long = (texts[place] for texts, (places, _) in zip(parts, found, strict=True) for place in places.tolist())
        return self.space.documents_of([piece for text in long for piece in self.pieces(text)])

    def reranked(self, ranking: Ranking, texts: Strings | None, ranker: Ranker) -> Ranking:
        """Return the ranking of these whole texts, with the long ones ranked anew. That of `all_pieces` may follow."""
        if texts is None or len(texts.data) < self.least_bytes:
            return ranking
        (long, sizes), parts, n_done, verdicts = self.long_among(texts), [], 0, ranker.model.verdicts
        for start, stop in spans_within(offsets_of(sizes), self.search_bytes):
            places = long[start:stop].tolist()
            pieces, found, first = [self.pieces(texts[place]) for place in places], ranking, len(texts)
            if first == len(ranking.offsets) - 1:
                documents = self.space.documents_of([piece for own in pieces for piece in own])
                found, first = ranker.rank(self.space.rows_of(documents), documents.texts), 0
            for place, own in zip(places, pieces, strict=True):
                weights = 1 / (1 + np.arange(len(own)) * self.piece_length / HALF_WEIGHT_AT)
                whole, of_pieces = sliced(ranking, place, place + 1), sliced(found, first, first + len(own))
                new = combined(whole, of_pieces, weights, ranker.n_labels) if len(whole.scores) else whole
                if verdicts:
                    new = overruled(new, verdicts_on(verdicts, texts.sliced(place, place + 1)), ranker.is_allowed)
                parts += [sliced(ranking, n_done, place), new]
                n_done, first = place + 1, first + len(own)
        return joined([*parts, sliced(ranking, n_done, len(texts))]) if parts else ranking
