"""From the labels that were read to a document's categories."""

import numpy as np
from numpy.typing import NDArray

from streamhier.formats.categories import distinct
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.sparse import I32, Lists, chosen_spans, offsets_of, owners_of


def tidy_labels(documents: I32, categories: NDArray[np.integer], n_documents: int) -> Lists:
    """Return each document's distinct categories, ascending, from pairs of a document and a category."""
    pairs = distinct(documents.astype(np.int64) << 32 | categories)
    return Lists(offsets_of(np.bincount(pairs >> 32, minlength=n_documents)), pairs.astype(np.int32))


def renumbered(labels: Lists, numbers: I32) -> Lists:
    """Return the labels with each category changed to its entry in `numbers`, distinct and ascending."""
    return tidy_labels(owners_of(labels.offsets), numbers[labels.items], len(labels.offsets) - 1)


class LabelMover:
    """Moves labels from deprecated categories to their successors, and counts what it does."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.is_deprecated = taxonomy.is_deprecated
        self.current = taxonomy.current_categories() if len(taxonomy.deprecated) else None
        self.n_moved = self.n_lost = 0  # uses of a deprecated category that has a successor, and of one that has none

    def moves_any(self, labels: Lists) -> bool:
        return self.current is not None and bool(self.is_deprecated[labels.items].any())

    def move(self, labels: Lists) -> Lists:
        if self.current is None or not self.moves_any(labels):
            return labels
        offsets, places = chosen_spans(self.current.offsets, labels.items)
        n_successors = np.diff(offsets)[self.is_deprecated[labels.items]]
        self.n_moved += int(np.count_nonzero(n_successors))
        self.n_lost += int(np.count_nonzero(n_successors == 0))
        return tidy_labels(owners_of(offsets[labels.offsets]), self.current.items[places], len(labels.offsets) - 1)
