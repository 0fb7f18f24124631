"""The door to prediction over files."""

import os
from collections.abc import Sequence
from pathlib import Path

from streamhier.errors import SettingsError
from streamhier.formats.options import Reading
from streamhier.kernels.cache import precompile
from streamhier.memory import Limit, resolve_threads
from streamhier.prediction.budget import Budget
from streamhier.prediction.choice import Selection
from streamhier.progress import SILENT, Progress
from streamhier.store.group import GroupReader


def predict(
    paths: Sequence[str],
    model: str | os.PathLike[str],
    out: str,
    out_format: str | None,
    *,
    selection: Selection,
    reading: Reading,
    mem_limit: str | int | None = None,
    threads: int | None = None,
    scratch_dir: Path | None = None,
    progress: Progress = SILENT,
) -> tuple[int, int]:
    """Write the labels of the documents in `paths` to `out`, and return how many documents and labels there are."""
    if os.path.isfile(out) and any(os.path.isfile(path) and os.path.samefile(path, out) for path in paths):
        raise SettingsError(f"{out} is one of the inputs, and would be lost. Choose another --out")
    if scratch_dir is None and out != "-" and (os.path.isfile(out) or not os.path.exists(out)):
        scratch_dir = Path(out).absolute().parent
    limit, store = Limit.resolve(mem_limit, progress), GroupReader(model, "model")
    budget = Budget.of(store, limit, resolve_threads(threads))
    precompile("streamhier.prediction.run", limit, progress)
    from streamhier.prediction.run import predict_files

    return predict_files(
        paths, store, out, out_format,
        selection=selection, reading=reading, budget=budget, scratch=scratch_dir, progress=progress,
    )  # fmt: skip
