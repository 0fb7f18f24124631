"""Check the request and the memory limit, compile the kernels, then evaluate."""

import os
from collections.abc import Sequence
from importlib.util import find_spec

from streamhier.errors import InputError, SettingsError
from streamhier.formats.options import Reading
from streamhier.formats.output_file import check_destination
from streamhier.formats.source import total_bytes
from streamhier.kernels.cache import precompile
from streamhier.memory import MB, Limit
from streamhier.progress import SILENT, Progress
from streamhier.store.group import GroupReader

BATCH_BYTES = 40 * MB  # the readers' blocks, and a batch of labels
CATEGORY_BYTES, EDGE_BYTES = 220, 40  # the table of ids, the counts and the graph
MATCHING_BYTES = 1000  # a category, to match the labels in text files by name too
REPORT_BYTES = 80 * MB  # matplotlib, and the tallies of pairs


def evaluate(
    gold: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    predictions: str | os.PathLike[str] = "predictions.jsonl",
    model: str | os.PathLike[str] = "model.zarr",
    *,
    report: str | os.PathLike[str] | None = None,
    reading: Reading | None = None,
    mem_limit: str | int | None = None,
    progress: Progress = SILENT,
) -> dict[str, float]:
    """The measures of a file of predictions against the true labels in `gold`. `report` names an HTML page to write."""
    files = [os.fspath(path) for path in ([gold] if isinstance(gold, str | os.PathLike) else gold)]
    predictions, report = os.fspath(predictions), None if report is None else os.fspath(report)
    if predictions != "-" and not os.path.exists(predictions):
        raise InputError.at(
            predictions, None, "there is no such file. Run predict, or name its output with --predictions"
        )
    total_bytes([*files, predictions])
    if predictions == "-" and "-" in files:
        raise SettingsError("standard input can hold the predictions or the true labels, but not both")
    if report:
        check_report(report, [*files, predictions, os.fspath(model)])
    limit, store = Limit.resolve(mem_limit, progress), GroupReader(model, "model")
    limit.spare(needed_bytes(store) + REPORT_BYTES * bool(report), "evaluate with this taxonomy")
    precompile("streamhier.evaluation.run", limit, progress)
    from streamhier.evaluation.run import evaluate_files

    return evaluate_files(files, predictions, store, report, reading or Reading(), progress)


def check_report(report: str, inputs: Sequence[str]) -> None:
    if not find_spec("matplotlib"):
        raise SettingsError("--report needs matplotlib, from streamhier's extra 'report': pip install matplotlib")
    check_destination(report, inputs, "--report")


def needed_bytes(model: GroupReader) -> int:
    n_categories, n_edges = (model.records[f"taxonomy/{name}"].length for name in ("ids/offsets", "parents"))
    text_bytes = model.n_bytes("taxonomy/ids/data") + model.n_bytes("taxonomy/names/data")
    matching_bytes = MATCHING_BYTES * n_categories + 4 * text_bytes if model.facts.get("text") else 0
    return BATCH_BYTES + CATEGORY_BYTES * n_categories + EDGE_BYTES * n_edges + 2 * text_bytes + matching_bytes
