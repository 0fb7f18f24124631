"""Zarr version 3 in a local folder, a chunk to a file, in just the layout that `zarr_backend` writes.

Through the zarr package a chunk takes several times as long as reading and decoding it, and the import
alone is a good part of a short command. We only ever move whole chunks, so here they go straight
between the file and Zarr's own codecs.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from streamhier.store.location import Location, parents_of
from streamhier.system import start_writing_back

blosc.use_threads = False  # our own threads are busy, and Blosc's would need a lock
GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}


LARGE_FILE_BYTES = 1 << 16
LEVELS = {"lz4": 5, "zstd": 1}  # of Blosc's compressors


def compressor_for(name: str) -> str:
    """Values of rows and of weights are a few numbers in any order, which only zstd packs well."""
    return "zstd" if name.rpartition("/")[2] == "values" else "lz4"


def metadata_of(dtype: np.dtype, length: int, chunk_length: int, cname: str) -> dict[str, Any]:
    packing = {
        "typesize": dtype.itemsize,
        "cname": cname,
        "clevel": LEVELS[cname],
        "shuffle": "shuffle",
        "blocksize": 0,
    }
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [length],
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [chunk_length]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": dtype.type(0).item(),
        "codecs": [
            {"name": "bytes"} | ({"configuration": {"endian": "little"}} if dtype.itemsize > 1 else {}),
            {"name": "blosc", "configuration": packing},
            {"name": "crc32c"},
        ],
        "attributes": {},
        "storage_transformers": [],
    }


def group_file(manifest: dict[str, Any]) -> bytes:
    """Return the `zarr.json` of a group with this manifest."""
    return json.dumps(GROUP | {"attributes": {"streamhier": manifest}}).encode()


def manifest_in(content: bytes) -> Any:
    found = json.loads(content)
    if (found["zarr_format"], found["node_type"]) != (3, "group"):
        raise ValueError("it is no Zarr group")
    return found.get("attributes", {}).get("streamhier")


def write_file(path: str, *parts: bytes) -> None:
    """Write a file that appears whole or not at all, even if two processes write it at once."""
    partial = f"{path}.{os.urandom(6).hex()}.partial"
    try:
        with open(partial, "wb") as file:
            file.writelines(parts)
            if len(parts[0]) >= LARGE_FILE_BYTES:
                file.flush()
                start_writing_back(file.fileno())
        os.replace(partial, path)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


def checksum_of(packed: bytes) -> bytes:
    return google_crc32c.value(packed).to_bytes(4, "little")


class FolderArray:
    """A slice must lie within one chunk, and start where that does."""

    def __init__(self, folder: str, dtype: np.dtype, length: int, chunk_length: int, cname: str) -> None:
        self.folder, self.dtype, self.shape, self.chunk_length = folder, dtype, (length,), chunk_length
        self.cname = cname

    def resize(self, shape: tuple[int]) -> None:
        self.shape = shape
        write_file(
            f"{self.folder}/zarr.json",
            json.dumps(metadata_of(self.dtype, *shape, self.chunk_length, self.cname)).encode(),
        )

    def __setitem__(self, span: slice, chunk: NDArray) -> None:
        if len(chunk) < self.chunk_length:
            chunk = np.concatenate([chunk, np.zeros(self.chunk_length - len(chunk), self.dtype)])
        packed = blosc.compress(chunk, self.cname.encode(), LEVELS[self.cname], blosc.SHUFFLE)
        write_file(f"{self.folder}/c.{span.start // self.chunk_length}", packed, checksum_of(packed))

    def __getitem__(self, span: slice) -> NDArray:
        if span.start == span.stop:
            return np.empty(0, self.dtype)
        with open(f"{self.folder}/c.{span.start // self.chunk_length}", "rb", buffering=0) as file:
            packed = file.read(max(0, os.fstat(file.fileno()).st_size - 4))
            if file.read() != checksum_of(packed) or not packed:
                raise ValueError("a chunk's checksum is wrong")
        return np.frombuffer(blosc.decompress(packed), self.dtype)[: span.stop - span.start]


class FolderBackend:
    def __init__(self, location: Location) -> None:
        self.root = location.path  # a string, since making a Path takes a tenth of the time of reading a chunk

    def create(self, name: str, dtype: np.dtype, length: int, chunk_length: int) -> FolderArray:
        """The array is endless until it is resized, so its metadata is written once. Replacing a file can stall."""
        os.makedirs(f"{self.root}/{name}", exist_ok=True)
        for parent in ["", *parents_of(name)]:
            if not os.path.exists(path := f"{self.root}/{parent}/zarr.json"):
                write_file(path, json.dumps(GROUP).encode())
        return FolderArray(f"{self.root}/{name}", dtype, sys.maxsize, chunk_length, compressor_for(name))

    def metadata(self, name: str) -> bytes:
        with open(f"{self.root}/{name}/zarr.json", "rb") as file:
            return file.read()

    def open(self, name: str) -> FolderArray:
        found = json.loads(self.metadata(name))
        described: Any = (
            np.dtype(found["data_type"]),
            *found["shape"],
            *found["chunk_grid"]["configuration"]["chunk_shape"],
        )
        described += (found["codecs"][1]["configuration"]["cname"],)
        if found != metadata_of(*described):
            raise ValueError("its zarr.json was altered")
        return FolderArray(f"{self.root}/{name}", *described)

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        os.makedirs(self.root, exist_ok=True)
        write_file(f"{self.root}/zarr.json", group_file(manifest))

    def read_manifest(self) -> Any:
        return manifest_in(self.metadata("")) if os.path.isdir(self.root) else None

    def close(self) -> None:
        """No file stays open."""
