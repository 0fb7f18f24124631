"""Check the limit, compile the kernels, then fit a model's probabilities and thresholds anew."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from streamhier.api.train import StrPath, scratch_folder
from streamhier.calibration.budget import CalibrationBudget
from streamhier.formats.options import Reading
from streamhier.formats.source import total_bytes
from streamhier.kernels.cache import precompile
from streamhier.memory import Limit, resolve_threads, trim_heap
from streamhier.progress import SILENT, Progress
from streamhier.scratch import ScratchFile
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import settings_of
from streamhier.store.replace import sole_writer

USUAL_REPEATS = 0.05  # the share of new documents that may well repeat an old one's content


@dataclass(frozen=True)
class CalibrateSummary:
    """What `calibrate` read and fitted."""

    n_documents: int  # with labels
    n_used: int  # of those, drawn at random if there are too many
    n_trained_on: int | None  # of those used; None if the model's corpus is not there to tell
    thresholds: dict[str, float]  # by the measure that each maximises
    highest_precision: float  # that `min_precision` can ask for


def calibrate(
    gold: StrPath | Sequence[StrPath],
    model: StrPath = "model.zarr",
    *,
    corpus: StrPath = "corpus.zarr",
    reading: Reading | None = None,
    mem_limit: str | int | None = None,
    threads: int | None = None,
    scratch_dir: StrPath | None = None,
    progress: Progress = SILENT,
) -> CalibrateSummary:
    """Fit a model's probabilities and thresholds on labelled documents that it has not seen, as a new generation.

    `corpus` is only read, if it is the model's, to warn of documents that the model was trained on.
    """
    files = [os.fspath(path) for path in ([gold] if isinstance(gold, str | os.PathLike) else gold)]
    total_bytes(files)
    limit, n_threads, location = Limit.resolve(mem_limit, progress), resolve_threads(threads), Location.of(model)
    GroupReader(location, "model").close()  # so that no lock is taken beside what is no model
    with sole_writer(location), closing(GroupReader(location, "model")) as store:
        budget = CalibrationBudget.of(store, limit, n_threads)
        precompile("streamhier.calibration.run", limit, progress)
        from streamhier.calibration.run import commit, count_trained_on, fit, read_sample
        from streamhier.calibration.sample import Sample

        with ScratchFile(scratch_folder(scratch_dir, location)) as file:
            sample = Sample(file, budget.n_documents, settings_of(store).seed)
            read_sample(files, reading or Reading(), store, sample, limit, progress)
            trim_heap()
            n_trained_on = count_trained_on(sample.content_hashes, Location.of(corpus), store, limit)
            trim_heap()
            calibration = fit(sample, store, budget.predicting, ", ".join(files[:3]), progress)
        commit(store, calibration)
    if n_trained_on and n_trained_on > USUAL_REPEATS * len(sample):
        progress.warn(
            f"The model was trained on {n_trained_on:,} of these {len(sample):,} documents, so its scores now promise "
            "too much. Calibrate on documents that it has not seen, or go back with update --undo."
        )
    highest = math.floor(100 * calibration.precisions.max(initial=0)) / 100
    return CalibrateSummary(sample.n_labelled, len(sample), n_trained_on, calibration.thresholds, highest)
