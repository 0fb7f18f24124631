"""A group of arrays in one HDF5 file. The manifest is a dataset of JSON bytes."""

import json
from typing import Any

import h5py
import numpy as np

from streamhier.store.location import Location

MANIFEST = "streamhier.json"


class Hdf5Backend:
    def __init__(self, location: Location, writable: bool) -> None:
        # From 1.10 on, the format checksums its own metadata. We read whole chunks, so a chunk cache only costs.
        self.file = h5py.File(location.path, "w" if writable else "r", libver="v110", rdcc_nbytes=0, locking=False)

    def create(self, name: str, dtype: np.dtype, length: int, chunk_length: int) -> Any:
        return self.file.create_dataset(name, (length,), dtype, chunks=(chunk_length,), maxshape=(None,))

    def open(self, name: str) -> Any:
        return self.file[name]

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self.file[MANIFEST] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)

    def read_manifest(self) -> Any:
        return json.loads(self.file[MANIFEST][:].tobytes()) if MANIFEST in self.file else None

    def close(self) -> None:
        self.file.close()
