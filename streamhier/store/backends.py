"""What Zarr and HDF5 each provide, and which of them serves a location."""

from typing import Any, Protocol

import numpy as np

from streamhier.store.location import Location
from streamhier.store.zarr_folder import FolderBackend


class Backend(Protocol):
    """Its arrays have `shape`, `resize` and slices."""

    def create(self, name: str, dtype: np.dtype, length: int, chunk_length: int) -> Any: ...
    def open(self, name: str) -> Any: ...
    def write_manifest(self, manifest: dict[str, Any]) -> None: ...
    def read_manifest(self) -> Any: ...
    def close(self) -> None: ...


def open_backend(location: Location, writable: bool) -> Backend:
    if location.is_hdf5:
        from streamhier.store.hdf5_backend import Hdf5Backend  # a run on Zarr saves h5py's time and memory

        return Hdf5Backend(location, writable)
    if location.is_remote:
        from streamhier.store.zarr_backend import ZarrBackend

        return ZarrBackend(location, writable)
    return FolderBackend(location)
