"""Scoring files of predictions against files of true labels, a batch at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.evaluation.budget import EvaluationBudget
from streamhier.evaluation.comparison import Comparison
from streamhier.evaluation.findings import findings_of
from streamhier.evaluation.measures import Measures
from streamhier.evaluation.mistakes import Mistakes
from streamhier.evaluation.pairing import LabelNumbers, in_batches, line_up
from streamhier.formats.documents import read_gold
from streamhier.formats.options import Reading
from streamhier.formats.output_file import open_destination
from streamhier.formats.source import InputFile, quoted
from streamhier.hierarchy.paths import Paths
from streamhier.progress import Progress
from streamhier.scratch import ScratchFile
from streamhier.store.group import GroupReader
from streamhier.store.taxonomy import read_taxonomy


def evaluate_files(
    gold: Sequence[str],
    predictions: Sequence[str],
    model: GroupReader,
    *,
    report: str | None,
    reading: Reading,
    budget: EvaluationBudget,
    scratch: Path | None,
    progress: Progress,
) -> dict[str, Any]:
    """Return the measures of the first file of predictions and, if there is a second, the comparison with that."""
    taxonomy = read_taxonomy(model)
    numbers, measures, n_unlabelled = LabelNumbers(taxonomy, budget.add_unknown), Measures(taxonomy), 0
    mistakes = Mistakes(measures, Paths(taxonomy)) if report else None
    with ExitStack() as stack:
        files = [stack.enter_context(InputFile(path, make_room=budget.hold_prediction)) for path in predictions]
        comparison = Comparison(measures, taxonomy, stack.enter_context(ScratchFile(scratch))) if files[1:] else None
        documents = read_gold(gold, reading, progress, taxonomy, budget.hold_gold_line, budget.hold_matching)
        for truth, rankings in in_batches(line_up(documents, files, progress), numbers):
            measures.add(truth, rankings[0])
            n_unlabelled += int(np.count_nonzero(np.diff(truth.offsets) == 0))
            if mistakes:
                mistakes.add(truth, rankings[0])
            if comparison:
                comparison.add(truth, *rankings)
        if n_unlabelled == measures.n_documents:
            raise InputError.at(", ".join(gold), None, "no document has a label, so there is nothing to score against")
        against = comparison.result() if comparison else None
    if n_unlabelled:
        progress.warn(f"{n_unlabelled:,} of {measures.n_documents:,} gold documents have no label. They still count.")
    warn_of_unknown(measures.counts[0], numbers, "true labels", "They count as missed.", progress)
    for side, file in zip(comparison.sides if comparison else [measures], files, strict=True):
        labels = f"labels in {file.name}" if comparison else "predicted labels"
        warn_of_unknown(side.counts[1], numbers, labels, "Did another model make these predictions?", progress)
    if report and mistakes:
        from streamhier.evaluation.page import render_page  # needs matplotlib

        progress.start(f"Writing {report}")
        findings = findings_of(mistakes, model.get("taxonomy/document_counts"), numbers.unknown)
        page = render_page(findings, against, [file.name for file in files], str(model.location))
        with open_destination(report) as destination:
            destination.write(page.encode(errors="replace"))
    return measures.result() | ({"against": against} if against else {})


def warn_of_unknown(counts: np.ndarray, numbers: LabelNumbers, labels: str, outcome: str, progress: Progress) -> None:
    """Warn if any of the labels that `counts` counts, by number, is not in the taxonomy."""
    uses = counts[len(numbers) - len(numbers.unknown) :]
    if n_uses := int(uses.sum()):
        progress.warn(
            f"{n_uses:,} of {counts.sum():,} {labels} are not in the model's taxonomy, "
            f"such as {quoted(numbers.unknown[uses.argmax()])}. {outcome}"
        )
