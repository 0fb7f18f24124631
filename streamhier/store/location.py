"""Where a store is: a path on this machine, or a URL."""

import contextlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from streamhier.errors import StoreError
from streamhier.store import s3

SYNC_THREADS = 32  # a file system commits its journal once for all who are waiting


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
            raise StoreError("HDF5 needs a file that it can seek in and rewrite. Use Zarr at a URL")
        return cls(s3.checked_url(shown), shown, is_hdf5)

    def __str__(self) -> str:
        return self.shown

    @property
    def is_remote(self) -> bool:
        return "://" in self.path

    @property
    def files(self) -> Any:
        """The fsspec file system that holds this location."""
        return s3.file_system() if self.is_remote else fsspec.filesystem("file")

    def reaching(self) -> contextlib.AbstractContextManager[None]:
        """Goes around the use of `files`, to word an object store's failures."""
        return s3.reaching(self.shown) if self.is_remote else contextlib.nullcontext()

    @property
    def folder(self) -> Path | None:
        """The local folder that the store is in, where temporary files go by default."""
        return None if self.is_remote else Path(self.path).parent

    def child(self, name: str) -> "Location":
        return Location(f"{self.path}/{name}", self.shown, False)

    def beside(self, suffix: str, is_hdf5: bool = False) -> "Location":
        return Location(self.path + suffix, self.shown, is_hdf5)

    def exists(self) -> bool:
        with self.reaching():
            return bool(self.files.exists(self.path))

    def names(self) -> list[str]:
        """What this folder holds, or nothing if it is no folder."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), self.reaching():
            paths = self.files.ls(f"{self.path}/", detail=False) if self.is_remote else os.listdir(self.path)
            own = self.path.removeprefix("s3://")  # S3 lists a file, or the marker of a folder, as itself
            return sorted(path.rstrip("/").rpartition("/")[2] for path in paths if path.rstrip("/") != own)
        return []

    def size_bytes(self) -> int:
        with self.reaching():
            return int(self.files.du(self.path))

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError), self.reaching():
            if self.is_remote:
                self.files.rm(self.path, recursive=True)
            elif os.path.isdir(self.path):
                shutil.rmtree(self.path)
            else:
                os.unlink(self.path)

    def sync(self) -> None:
        """Make every file here survive a power cut. An object store has done so already."""
        if not self.is_remote:
            with ThreadPoolExecutor(SYNC_THREADS) as threads:
                list(threads.map(sync_file, [*Path(self.path).rglob("*"), Path(self.path)]))


def sync_file(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
