"""One writer at a time, and no finished store lost by accident."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streamhier.errors import StoreError
from streamhier.store.group import GroupReader
from streamhier.store.location import Location

OUR_FOLDERS = ("run", "taxonomy", "documents", "weights")


@contextmanager
def sole_writer(location: Location) -> Iterator[None]:
    """Hold the store's lock, which the system releases if the process dies. Object stores have no locks."""
    if location.folder is None:
        yield
        return
    path = f"{location.path}.lock"
    try:
        location.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    except OSError as error:
        raise StoreError(f"cannot write {location}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(descriptor), os.stat(path))  # the last holder removes the file
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise StoreError(f"another process is writing {location}. Wait for it to end, or choose another path")
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)
    finally:
        os.close(descriptor)


def looks_like_ours(location: Location) -> bool:
    if location.is_hdf5:
        return bool(location.files.isfile(location.path))
    return any(location.child(f"{name}/zarr.json").exists() for name in OUR_FOLDERS)


def finished_store(location: Location, kind: str, overwrite: bool) -> GroupReader | None:
    """The finished store of this kind that is there already, if any.

    Anything else in the way is refused. With `overwrite`, a damaged or unfinished store of ours counts as
    none, but never a file or folder of the user's.
    """
    if not location.exists() or (not location.names() and location.files.isdir(location.path)):
        return None
    try:
        found = GroupReader(location)
    except StoreError as error:
        if not looks_like_ours(location):
            raise StoreError(f"{location} exists and is not a streamhier {kind}. Choose another path") from None
        if overwrite:
            return None
        raise StoreError(f"{error}. To replace it, pass --overwrite") from None
    if found.kind != kind:
        raise StoreError(f"{location} is a {found.kind}, not a {kind}. Choose another path")
    return found


def move_into_place(built: Location, location: Location) -> None:
    """Rename a finished local store over whatever `location` holds."""
    old = location.beside(".old")
    if os.path.isdir(location.path):
        old.remove()
        os.rename(location.path, old.path)
        os.rename(built.path, location.path)
        old.remove()
    else:
        os.replace(built.path, location.path)


@contextmanager
def building(location: Location) -> Iterator[Location]:
    """Where to write a store that takes the place of `location` when whole, and is removed otherwise.

    Object stores cannot rename, so there the old store goes first.
    """
    work = location if location.is_remote else location.beside(".building", location.is_hdf5)
    work.remove()
    try:
        yield work
    except BaseException:
        work.remove()
        raise
    if work != location:
        move_into_place(work, location)
