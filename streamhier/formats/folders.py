"""Which files of a folder are input."""

import os
import re
from collections.abc import Iterator

import xxhash

from streamhier.errors import InputError
from streamhier.scratch import pieces_of

DOCUMENT_SUFFIXES, SUBJECT_SUFFIXES = (".txt", ".json"), (".tsv", ".key")


def in_natural_order(names: list[str]) -> list[str]:
    """The names sorted so that 2 comes before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def parquet_files(folder: str) -> Iterator[str]:
    """Parquet files at any depth. Hidden ones and those that start with _ are their writers' own records."""
    for parent, folders, names in os.walk(folder):
        folders[:] = in_natural_order([name for name in folders if name[0] not in "._" or "=" in name])
        for name in in_natural_order([name for name in names if name[0] not in "._"]):
            if suffix_of(name) in (".parquet", ".parq", ".pq"):
                yield os.path.join(parent, name)


def text_files(folder: str) -> list[str]:
    """The texts that lie directly in the folder, and the files of their subjects."""
    suffixes = (*DOCUMENT_SUFFIXES, *SUBJECT_SUFFIXES)
    names = [name for name in os.listdir(folder) if name[0] != "." and suffix_of(name) in suffixes]
    return [os.path.join(folder, name) for name in in_natural_order(names)]


def files_of(path: str) -> list[str]:
    """The files that a path stands for. Refuses a folder that holds neither Parquet nor texts."""
    if not os.path.isdir(path):
        return [path]
    if files := list(parquet_files(path)):
        return files
    files = text_files(path)
    if not any(suffix_of(file) in DOCUMENT_SUFFIXES for file in files):
        cause = "this is a folder with no .txt documents, no .json documents and no .parquet files"
        raise InputError.at(path, None, f"{cause}. Name the files in it, as in {path.rstrip('/')}/*")
    return files


def input_hash(path: str) -> str:
    """A hash of a file, or of a folder's files with their names, which hold ids and partitions."""
    digest = xxhash.xxh3_128()
    for name in files_of(path):
        if name != path:
            digest.update(os.fsencode(f"\0{os.path.relpath(name, path)}\0"))
        for piece in pieces_of(name):
            digest.update(piece)
    return digest.hexdigest()


def skipped_in(folder: str) -> list[str]:
    """The files and folders in it from which nothing is read, but for hidden ones and writers' own records."""
    read = {os.path.relpath(path, folder).partition(os.sep)[0] for path in files_of(folder)}
    names = [name for name in os.listdir(folder) if name[0] not in "._" and name not in read]
    return [os.path.join(folder, name) for name in in_natural_order(names)]


def inputs_of(path: str) -> list[str]:
    """What is opened in turn for a path: each file of a folder of Parquet, and otherwise the path itself."""
    return (path != "-" and list(parquet_files(path))) or [path]
