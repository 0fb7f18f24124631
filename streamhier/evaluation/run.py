"""Scoring a file of predictions against files of true labels, a batch at a time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

from streamhier.errors import InputError
from streamhier.evaluation.findings import findings_of
from streamhier.evaluation.measures import Measures
from streamhier.evaluation.mistakes import Mistakes
from streamhier.evaluation.pairing import in_batches, pair_up
from streamhier.formats.documents import read_gold
from streamhier.formats.options import Reading
from streamhier.formats.output_file import open_destination
from streamhier.formats.predictions import read_predictions
from streamhier.formats.source import Source, quoted
from streamhier.hierarchy.paths import Paths
from streamhier.progress import Progress
from streamhier.store.group import GroupReader
from streamhier.store.taxonomy import read_taxonomy


def evaluate_files(
    gold: Sequence[str], predictions: str, model: GroupReader, report: str | None, reading: Reading, progress: Progress
) -> dict[str, float]:
    taxonomy = read_taxonomy(model)
    n_known = taxonomy.n_categories
    numbers = defaultdict(count(n_known).__next__, zip(taxonomy.ids, count()))  # an unknown label takes the next
    measures, n_unlabelled = Measures(taxonomy), 0
    mistakes = Mistakes(measures, Paths(taxonomy)) if report else None
    with Source(predictions) as source:
        pairs = pair_up(read_gold(gold, reading, progress, taxonomy), read_predictions(source), source.name, progress)
        for truth, ranking in in_batches(pairs, numbers):
            measures.add(truth, ranking)
            n_unlabelled += int((truth.offsets[1:] == truth.offsets[:-1]).sum())
            if mistakes:
                mistakes.add(truth, ranking)
    if n_unlabelled == measures.n_documents:
        raise InputError.at(", ".join(gold), None, "no document has a label, so there is nothing to score against")
    if n_unlabelled:
        progress.warn(f"{n_unlabelled:,} of {measures.n_documents:,} gold documents have no label. They still count.")
    unknown = list(islice(numbers, n_known, None))
    warn_of_unknown(unknown, measures, progress)
    if report and mistakes:
        from streamhier.evaluation.page import render_page  # needs matplotlib

        progress.start(f"Writing {report}")
        findings = findings_of(mistakes, model.get("taxonomy/document_counts"), unknown)
        with open_destination(report) as file:
            file.write(render_page(findings, source.name, str(model.location)).encode(errors="replace"))
    return measures.result()


def warn_of_unknown(unknown: list[str], measures: Measures, progress: Progress) -> None:
    """`unknown` has the labels that the taxonomy lacks, which are the last that `measures` counts."""
    outcomes = {"true": "They count as missed.", "predicted": "Did another model make these predictions?"}
    for counts, (side, outcome) in zip(measures.counts[:2], outcomes.items(), strict=True):
        if n_uses := int((uses := counts[len(counts) - len(unknown) :]).sum()):
            progress.warn(
                f"{n_uses:,} of {counts.sum():,} {side} labels are not in the model's taxonomy, "
                f"such as {quoted(unknown[uses.argmax()])}. {outcome}"
            )
