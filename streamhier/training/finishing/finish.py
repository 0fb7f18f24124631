"""From committed segments to a finished model: its evidence, its decision rule, its score and its manifest."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from streamhier.progress import Progress
from streamhier.review.verdicts import verdicts_of
from streamhier.store.generations import GenerationWriter
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import StoredModel, read_calibration, write_model
from streamhier.store.model_facts import Drift, ModelFacts
from streamhier.store.patches import Segment
from streamhier.store.segments import open_segment
from streamhier.store.weights import records_of, tasks_of, weights_in
from streamhier.system import trim_heap
from streamhier.training.budget import n_candidates_for
from streamhier.training.context import Context
from streamhier.training.finishing.commit import History, commit_model, finished_model
from streamhier.training.finishing.scoring import fit_and_score
from streamhier.training.workfolder import WorkFolder


def fitted_model(
    context: Context, layout: GroupReader, segments: list[GroupReader], progress: Progress
) -> tuple[StoredModel, dict[str, Any]]:
    """Return the model and the facts about its fitting. Writes nothing."""
    started, weights = time.perf_counter(), weights_in(list(map(Segment, segments)), len(context.space))
    records = records_of(weights.segments)
    model = StoredModel(
        context.settings,
        context.forest,
        tasks_of(context.plan.nodes, records),
        weights,
        context.space.idf,
        context.document_counts,
        n_candidates_for(context.corpus.facts, context.settings),
        evidence={},
        calibration=None,
    )
    trim_heap()
    model, holdout = fit_and_score(context, model, segments, progress)
    return replace(model, verdicts=verdicts_of(context.corpus, context.document_counts)), {
        "n_capped": int(records.n_capped.sum()),
        "holdout": holdout,
        "drift": vars(Drift(int(np.count_nonzero(context.roles.is_trained)))),
        "last_update": None,
        "corpus_sizes": [getattr(context.corpus.facts, name) for name in ("n_documents", "n_nonzeros", "n_features")],
        "text_bytes": int(context.corpus.text_lengths().sum(dtype=np.int64)) // max(1, context.rows.n_documents),
        "segment_seconds": [round(segment.facts["seconds"], 4) for segment in segments],
        "layout_seconds": layout.facts.get("seconds"),
        "fitting_seconds": round(time.perf_counter() - started, 3),
    }


def finish(context: Context, folder: WorkFolder, progress: Progress, stand_in: Location | None = None) -> None:
    """Commit the draft, in its folder or else in `stand_in`. It is then ready to be activated."""
    layout, jobs = GroupReader(folder.work.child("layout")), context.plan.jobs(context.budget)
    segments = [open_segment(folder.work, context.fingerprint_of(job)) for job in jobs]
    model, facts = fitted_model(context, layout, segments, progress)
    if context.rows.file and not stand_in:
        context.rows.file.file.discard()
        context.rows.file = None
    previous = finished_model(folder.model)
    if folder.recipe.keeps_calibration and previous:
        model = replace(model, calibration=read_calibration(previous, ModelFacts.of(previous.facts)))
    progress.start("Writing the model")
    history = History(context.node_keys, context.fingerprints, np.zeros(len(context.fingerprints), np.int32))
    with GenerationWriter(folder.draft, previous, None, stand_in) as group:
        commit_model(
            group, context, folder.recipe, model.weights, history, facts | write_model(group, model, context.space.ids)
        )
