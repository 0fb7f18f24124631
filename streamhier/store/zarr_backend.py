"""A group of arrays in Zarr version 3. The manifest is an attribute of the group, written last."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore

from streamhier.store.location import Location


class ZarrBackend:
    def __init__(self, location: Location, writable: bool) -> None:
        opener: Any = FsspecStore.from_url if location.is_remote else LocalStore
        self.store = opener(location.path, read_only=not writable)

    def create(self, name: str, dtype: np.dtype, length: int, chunk_length: int) -> Any:
        return zarr.create_array(
            self.store,
            name=name,
            shape=(length,),
            chunks=(chunk_length,),
            dtype=dtype,
            compressors=[BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            config={"write_empty_chunks": True},
            overwrite=True,
        )

    def open(self, name: str) -> Any:
        return zarr.open_array(self.store, path=name, mode="r", zarr_format=3)

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        zarr.open_group(self.store, mode="a", zarr_format=3).update_attributes({"streamhier": manifest})

    def read_manifest(self) -> Any:
        return zarr.open_group(self.store, mode="r", zarr_format=3, use_consolidated=False).attrs.get("streamhier")

    def close(self) -> None:
        """Zarr keeps no file open."""
