"""A hash table over an array of distinct 64-bit ids: its slots hold places in that array, or -1."""

import numpy as np

from streamhier.kernels.basics.random import mix
from streamhier.kernels.basics.simd import prefetch
from streamhier.kernels.jit import helper, kernel
from streamhier.sparse import I32, U64

AHEAD = 12  # ids, for which the slots are prefetched


@helper
def first_slot(slots: I32, wanted: np.uint64) -> int:
    return int(np.int64(mix(wanted) & np.uint64(len(slots) - 1)))


@helper
def slot_of(slots: I32, ids: U64, wanted: np.uint64) -> int:
    """The slot that holds the id's place or, if it has none, the free slot where that belongs."""
    slot = first_slot(slots, wanted)
    while slots[slot] >= 0 and ids[slots[slot]] != wanted:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def build_slots(ids: U64, capacity: int) -> I32:
    """Slots for these ids, at most half full when the table holds `capacity` ids."""
    n_slots = 2
    while n_slots < 2 * capacity:
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)
    for place in range(len(ids)):
        if place + AHEAD < len(ids):
            prefetch(slots, first_slot(slots, ids[place + AHEAD]))
        slots[slot_of(slots, ids, ids[place])] = place
    return slots


@kernel
def find_places(slots: I32, ids: U64, wanted: U64) -> I32:
    """Each wanted id's place in `ids`, or -1."""
    places = np.empty(len(wanted), np.int32)
    for item in range(len(wanted)):
        if item + 2 * AHEAD < len(wanted):
            prefetch(slots, first_slot(slots, wanted[item + 2 * AHEAD]))
            prefetch(ids, max(0, slots[first_slot(slots, wanted[item + AHEAD])]))
        places[item] = slots[slot_of(slots, ids, wanted[item])]
    return places
