"""Where a store is: a path on this machine, or a URL."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from streamhier.errors import StoreError


@dataclass(frozen=True)
class Location:
    path: str  # absolute, so that it means the same in another folder
    shown: str  # the store as the user named it, for messages
    is_hdf5: bool

    @classmethod
    def of(cls, store: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(store, Location):
            return store
        shown = os.fspath(store)
        is_hdf5 = shown.rstrip("/").lower().endswith((".h5", ".hdf5"))
        if "://" not in shown:
            return cls(os.path.realpath(os.path.expanduser(shown)), shown, is_hdf5)
        if is_hdf5:
            raise StoreError(f"{shown}: HDF5 needs a file that it can seek in and rewrite. Use Zarr at a URL")
        return cls(shown.rstrip("/"), shown, is_hdf5)

    def __str__(self) -> str:
        return self.shown

    @property
    def is_remote(self) -> bool:
        return "://" in self.path

    @property
    def files(self) -> Any:
        """The fsspec file system that holds this location."""
        return fsspec.filesystem(self.path.partition("://")[0] if self.is_remote else "file")

    @property
    def folder(self) -> Path | None:
        """The local folder that the store is in, where temporary files go by default."""
        return None if self.is_remote else Path(self.path).parent

    def child(self, name: str) -> "Location":
        return Location(f"{self.path}/{name}", self.shown, False)

    def beside(self, suffix: str, is_hdf5: bool = False) -> "Location":
        return Location(self.path + suffix, self.shown, is_hdf5)

    def exists(self) -> bool:
        self.files.invalidate_cache()
        return bool(self.files.exists(self.path))

    def names(self) -> list[str]:
        """What this folder holds, or nothing if it is no folder."""
        if not (self.exists() and self.files.isdir(self.path)):
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in self.files.ls(self.path, detail=False))

    def size_bytes(self) -> int:
        return int(self.files.du(self.path))

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.files.rm(self.path, recursive=True)

    def sync(self) -> None:
        """Make every file here survive a power cut. An object store has done so already."""
        if not self.is_remote:
            for path in (*Path(self.path).rglob("*"), Path(self.path)):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
