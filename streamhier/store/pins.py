"""Pins: shared locks on folders, by which readers keep writers on the same disk from removing a generation."""

import fcntl
import os
import weakref
from contextlib import suppress

from streamhier.store.location import Location

GENERATIONS = "generations"


def pinned_folder(store: Location, generation: int) -> str:
    """Return the folder that stands for a generation. Generation 0 is a store of format 1, with arrays at its top."""
    return store.child(f"{GENERATIONS}/{generation}").path if generation else store.path


class Pin:
    """Lasts until it is released or collected, or the process ends. Where there are no locks, it is not held."""

    def __init__(self, store: Location, generation: int, mode: int = fcntl.LOCK_SH) -> None:
        self.descriptors: list[int] = []
        self.release = weakref.finalize(self, close_all, self.descriptors)
        self.is_held = self.was_refused = False
        if store.is_remote:
            return
        with suppress(OSError):
            self.descriptors.append(os.open(pinned_folder(store, generation), os.O_RDONLY))
            try:
                fcntl.flock(self.descriptors[0], mode | fcntl.LOCK_NB)
                self.is_held = True
            except BlockingIOError:
                self.was_refused = True


def close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def is_pinned(store: Location, generation: int) -> bool:
    """Return whether a reader has this generation open. One that has been replaced can gain no new reader."""
    probe = Pin(store, generation, fcntl.LOCK_EX)
    probe.release()
    return probe.was_refused
