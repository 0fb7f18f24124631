"""Choosing some of a batch's documents."""

import numpy as np
from numpy.typing import NDArray

from streamhier.sparse import I64, Bools, offsets_of


def only_lists(is_chosen: Bools, offsets: I64, *items: NDArray) -> list[NDArray]:
    """Return the offsets of the chosen lists, and then their items from each array."""
    if is_chosen.all():
        return [offsets, *items]
    lengths = np.diff(offsets)
    is_chosen_item = np.repeat(is_chosen, lengths)
    return [offsets_of(lengths[is_chosen]), *(array[is_chosen_item] for array in items)]
