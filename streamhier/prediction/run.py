"""`predict`: shards in, one output out."""

from collections.abc import Sequence
from pathlib import Path

from streamhier.formats.documents import read_documents
from streamhier.formats.options import Reading
from streamhier.formats.output import open_output
from streamhier.prediction.budget import Budget
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.predictor import Predictor
from streamhier.prediction.pruning import pruned
from streamhier.progress import Progress
from streamhier.store.group import GroupReader


def predict_files(
    paths: Sequence[str],
    store: GroupReader,
    out: str,
    out_format: str | None,
    *,
    selection: Selection,
    reading: Reading,
    budget: Budget,
    scratch: Path | None,
    progress: Progress,
) -> tuple[int, int]:
    """Returns how many documents and labels were written."""
    text = store.facts["text"]
    batches = read_documents(
        paths, reading, text, progress, budget.input_bytes(text is not None), budget.check_document
    )
    predictor = Predictor(store, budget)
    cut = Cut.of(selection, predictor.model)
    predictor.allowed(selection.scope)  # an unknown category is refused before any input is awaited
    n_documents = n_labels = 0
    with open_output(out, out_format, predictor.taxonomy) as output:
        for ranking, ids in pruned(predictor.label_all(batches, selection), cut, scratch):
            output.write(ranking, ids)
            n_documents, n_labels = n_documents + len(ranking.offsets) - 1, n_labels + len(ranking.scores)
    return n_documents, n_labels
