"""Flags that several commands share. Stores are strings, since they may be URLs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CorpusOption = Annotated[
    str, Option("--corpus", metavar="STORE", help="The corpus: HDF5 if it ends in .h5 or .hdf5, otherwise Zarr.")
]
ModelOption = Annotated[
    str, Option("--model", metavar="STORE", help="The model: HDF5 if it ends in .h5 or .hdf5, otherwise Zarr.")
]
MemLimitOption = Annotated[
    str | None,
    Option("--mem-limit", metavar="SIZE", help="The most memory to hold, such as 450M or 2G. [default: half the RAM]"),
]
ThreadsOption = Annotated[int | None, Option("--threads", metavar="N", help="Threads to use. [default: one a core]")]
ScratchDirOption = Annotated[
    Path | None, Option("--scratch-dir", metavar="DIR", help="Where temporary files go. [default: beside the store]")
]
SchedulerOption = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers, each within --mem-limit."),
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace a store that is already there.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object instead of a table.")]
StoreArgument = Annotated[str, Argument(metavar="STORE", help="A corpus or a model.")]
