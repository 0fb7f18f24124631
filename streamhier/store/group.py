"""A group: named arrays and a manifest that describes and checksums them.

A corpus is a group, and so are a model and each part of an unfinished one. The manifest is written last.
It is the commit record: a group without one is unfinished.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray

from streamhier.errors import RemoteError, StoreError
from streamhier.progress import SILENT, Progress
from streamhier.sparse import Strings
from streamhier.store.arrays import ArrayReader, ArrayRecord, ArrayWriter
from streamhier.store.location import Location
from streamhier.store.zarr_folder import FolderBackend

FORMAT_VERSION = 1


class Backend(Protocol):
    """What Zarr and HDF5 each provide. Their arrays have `shape`, `resize` and slices."""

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


def digest_of(content: Any) -> str:
    """A hash of JSON data that ignores the order of keys."""
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())


class GroupWriter:
    """Writes a new group. As a context manager it closes its file, committed or not."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.open_arrays: dict[str, ArrayWriter] = {}
        self.records: dict[str, ArrayRecord] = {}
        with self.writing():
            self.backend = open_backend(location, writable=True)

    def __enter__(self) -> "GroupWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.open_arrays.clear()  # they point back here, and would keep their buffers until a garbage collection
        with suppress(OSError, RuntimeError):  # after a commit it is closed; otherwise an error is on its way
            self.backend.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:  # HDF5 raises either
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else error
            raise StoreError(f"cannot write {self.location}: {cause}. Mend that and run the command again") from None

    def appender(self, name: str, dtype: DTypeLike, length: int | None = None) -> ArrayWriter:
        """A new array to append to. Giving its final length, if known, saves resizing."""
        self.open_arrays[name] = ArrayWriter(self, name, dtype, length)
        return self.open_arrays[name]

    def put(self, name: str, values: NDArray) -> None:
        self.appender(name, values.dtype, len(values)).append(values)
        self.records[name] = self.open_arrays.pop(name).close()

    def put_strings(self, name: str, strings: Strings) -> None:
        self.put(f"{name}/offsets", strings.offsets)
        self.put(f"{name}/data", strings.data)

    def copy(self, name: str, source: ArrayReader) -> None:
        """Copy another group's array, a chunk at a time."""
        writer = self.appender(name, source.dtype, len(source))
        for chunk in source.chunks():
            writer.append(chunk)
        self.records[name] = self.open_arrays.pop(name).close()

    def commit(self, kind: str, facts: dict[str, Any], durable: bool = True) -> None:
        """Finish the group. Unless `durable`, a power cut may damage it, which its checksums then show."""
        self.records |= {name: writer.close() for name, writer in self.open_arrays.items()}
        arrays = {name: asdict(record) for name, record in self.records.items()}
        content = {"kind": kind, "format_version": FORMAT_VERSION, "facts": facts, "arrays": arrays}
        content = json.loads(json.dumps(content))
        with self.writing():
            if durable and self.records:
                self.location.sync()
            self.backend.write_manifest(content | {"checksum": digest_of(content)})
            self.backend.close()
            if durable:
                (self.location if self.location.is_hdf5 else self.location.child("zarr.json")).sync()


class GroupReader:
    """Reads a committed group, from any number of threads. `kind`, if given, is what it must be."""

    def __init__(self, store: str | os.PathLike[str] | Location, kind: str | None = None) -> None:
        self.location = Location.of(store)
        self.opened: dict[str, Any] = {}
        manifest = self.read_manifest(kind or "store")
        self.kind: str = manifest["kind"]
        self.format_version: int = manifest["format_version"]
        self.facts: dict[str, Any] = manifest["facts"]
        self.records = {name: ArrayRecord(**record) for name, record in manifest["arrays"].items()}
        if kind not in (None, self.kind):
            raise StoreError(f"{self.location} is a {self.kind}, not a {kind}")

    def read_manifest(self, wanted: str) -> dict[str, Any]:
        location, manifest = self.location, None
        if location.exists():
            try:
                self.backend = open_backend(location, writable=False)
                manifest = self.backend.read_manifest()
            except FileNotFoundError:
                pass
            except RemoteError:
                raise
            except Exception as error:  # the libraries raise many kinds on damaged bytes
                raise self.damaged(f"its manifest cannot be read ({error})") from None
        if not isinstance(manifest, dict):
            if location.child("run").exists() or location.beside(".partial").child("run").exists():
                raise StoreError(f"{location} is an unfinished model. Run the same train command again to finish it")
            if location.exists():
                raise StoreError(f"{location} is not a streamhier {wanted}, or is damaged: it has no manifest")
            remedy = {"corpus": ". Make it with streamhier ingest", "model": ". Make it with streamhier train"}
            raise StoreError(f"there is no {wanted} at {location}{remedy.get(wanted, '')}")
        version = manifest.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StoreError(f"{location} has format version {version}, which needs a newer streamhier")
        if manifest.pop("checksum", None) != digest_of(manifest):
            raise self.damaged("its manifest was altered")
        return manifest

    def __contains__(self, name: str) -> bool:
        return name in self.records

    @property
    def digest(self) -> str:
        """A hash of the arrays' contents, the same in Zarr and in HDF5."""
        return digest_of({name: record.hashes for name, record in self.records.items()})

    def damaged(self, cause: str) -> StoreError:
        return StoreError(f"{self.location} is damaged: {cause}. Restore it from a copy, or make it again")

    def read_raw(self, name: str, start: int, stop: int) -> NDArray:
        try:
            if name not in self.opened:
                self.opened[name] = self.backend.open(name)
            return np.asarray(self.opened[name][start:stop])
        except RemoteError:
            raise
        except Exception as error:  # the libraries raise many kinds on damaged bytes
            raise self.damaged(f"{name} cannot be read ({str(error).splitlines()[0] if error.args else ''})") from None

    def array(self, name: str) -> ArrayReader:
        return ArrayReader(self, name)

    def get(self, name: str) -> NDArray:
        return self.array(name).read()

    def get_strings(self, name: str) -> Strings:
        return Strings(self.get(f"{name}/offsets"), self.get(f"{name}/data"))

    def n_bytes(self, prefix: str = "") -> int:
        """The size in memory of the arrays whose names start with `prefix`."""
        chosen = (record for name, record in self.records.items() if name.startswith(prefix))
        return sum(record.length * np.dtype(record.dtype).itemsize for record in chosen)

    def verify(self, progress: Progress = SILENT) -> int:
        """Check every chunk, and return how many there are."""
        for name in self.records:
            self.read_raw(name, 0, 0)  # an empty array has metadata too
            for chunk in self.array(name).chunks():
                progress.advance(chunk.nbytes)
        return sum(len(record.hashes) for record in self.records.values())
