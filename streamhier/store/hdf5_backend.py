"""A group of arrays in one HDF5 file. The manifest is a dataset of JSON bytes."""

import io
import json
import os
import weakref
from contextlib import ExitStack
from typing import Any

import h5py
import numpy as np

from streamhier.store.location import Location

MANIFEST = "streamhier.json"


class PrivateFile(io.FileIO):
    """A file to read whose position is not shared with forked processes.

    By its path, HDF5 refuses a file that the user's program has open with other flags. As an object, it does not.
    """

    position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = os.fstat(self.fileno()).st_size if whence == os.SEEK_END else self.position * (whence == os.SEEK_CUR)
        self.position = start + offset
        return self.position

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        n_read = os.preadv(self.fileno(), [buffer], self.position)
        self.position += n_read
        return n_read


class Hdf5Backend:
    def __init__(self, location: Location, writable: bool) -> None:
        # From 1.10 on, the format checksums its own metadata. We read whole chunks, so a chunk cache only costs.
        with ExitStack() as stack:
            if writable:
                self.file = h5py.File(location.path, "w", libver="v110", rdcc_nbytes=0, locking=False)
            else:
                self.file = h5py.File(stack.enter_context(PrivateFile(location.path)), "r", rdcc_nbytes=0)
            stack.callback(self.file.close)
            # At the latest before Python ends, after which HDF5 would crash on calling the object.
            self.close_files = weakref.finalize(self, stack.pop_all().close)

    def create(self, name: str, dtype: np.dtype, length: int, chunk_length: int) -> Any:
        return self.file.create_dataset(name, (length,), dtype, chunks=(chunk_length,), maxshape=(None,))

    def open(self, name: str) -> Any:
        return self.file[name]

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self.file[MANIFEST] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)

    def read_manifest(self) -> Any:
        return json.loads(self.file[MANIFEST][:].tobytes()) if MANIFEST in self.file else None

    def close(self) -> None:
        self.close_files()


def top_names(location: Location) -> list[str]:
    """Return the names at the top of an HDF5 file, or none if it is no such file."""
    try:
        backend = Hdf5Backend(location, writable=False)
        return list(backend.file)
    except Exception:  # h5py raises many kinds on damaged bytes
        return []
