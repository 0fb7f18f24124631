"""From committed segments to a finished model: its index, its decision rule, its score and its manifest."""

import time
from typing import Any

import numpy as np

from streamhier.memory import trim_heap
from streamhier.progress import Progress
from streamhier.sparse import offsets_of
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.location import Location
from streamhier.store.model import Model, read_centroids, write_model
from streamhier.store.replace import building, move_into_place
from streamhier.store.segments import TASK_COLUMNS, open_segment, segment_name
from streamhier.store.weights import Tasks, Weights
from streamhier.training.budget import n_candidates_for
from streamhier.training.context import Context
from streamhier.training.finishing.scoring import fit_and_score
from streamhier.training.workfolder import WorkFolder, remove_leftovers


def assemble(
    context: Context, folder: WorkFolder, progress: Progress
) -> tuple[Model, dict[int, GroupReader], dict[str, Any]]:
    """The model, its segments by their first tasks, and its facts. Writes nothing."""
    started = time.perf_counter()
    layout, jobs = GroupReader(folder.work.child("layout")), context.plan.jobs(context.budget)
    segments = {job.first_task: open_segment(folder.work, job.first_task) for job in jobs}
    table = np.concatenate([np.empty(0, np.int64), *(segment.get("tasks") for segment in segments.values())])
    columns = dict(zip(TASK_COLUMNS, table.reshape(-1, len(TASK_COLUMNS)).T, strict=True))
    steps = np.exp2(columns["exponent"]).astype(np.float32)
    model = Model(
        context.settings,
        context.forest,
        Tasks(context.plan.nodes, offsets_of(columns["n_weights"]), steps, columns["passing"].astype(np.uint16)),
        Weights(np.array(list(segments), np.int64), lambda first_task, name: segments[first_task].array(name)),
        context.space.idf,
        context.document_counts,
        n_candidates_for(context.corpus.facts, context.settings),
        read_centroids(layout),
        calibration=None,
    )
    trim_heap()
    model, holdout = fit_and_score(context, model, list(segments.values()), progress)
    corpus_facts = context.corpus.facts
    facts = {
        "recipe": vars(folder.recipe),
        "text": corpus_facts.text,
        "numeric_ids": corpus_facts.numeric_ids,
        "n_categories": corpus_facts.n_categories,
        "n_edges": corpus_facts.n_edges,
        "n_leaves": int(np.count_nonzero(context.document_counts)),
        "n_documents": int(np.count_nonzero(context.roles.is_trained)),
        "n_capped": int(columns["n_capped"].sum()),
        "holdout": holdout,
        "segment_seconds": [round(segment.facts["seconds"], 4) for segment in segments.values()],
        "layout_seconds": layout.facts.get("seconds"),
        "fitting_seconds": round(time.perf_counter() - started, 3),
    }
    return model, segments, facts


def finish(context: Context, folder: WorkFolder, progress: Progress) -> None:
    model, segments, facts = assemble(context, folder, progress)
    progress.start("Writing the model")
    if folder.model.is_hdf5:
        with building(folder.model) as built:
            write_store(built, context, model, segments, facts)
    else:
        GroupWriter(folder.work.child("weights")).commit("weights", {})  # so that plain Zarr finds the segments
        write_store(folder.work, context, model, segments, facts)
        if folder.work != folder.model:
            move_into_place(folder.work, folder.model)
    remove_leftovers(folder.model)


def write_store(
    location: Location, context: Context, model: Model, segments: dict[int, GroupReader], facts: dict[str, Any]
) -> None:
    corpus = context.corpus.group
    with GroupWriter(location) as group:
        for name in corpus.records:
            if name.startswith("taxonomy/"):
                group.copy(name, corpus.array(name))
        for first_task, segment in segments.items():
            for part in ("keys", "values", "tasks"):
                name = f"weights/{segment_name(first_task)}/{part}"
                if location.is_hdf5:
                    group.copy(name, segment.array(part))
                else:  # it is in its place already
                    group.records[name] = segment.records[part]
        group.commit("model", facts | write_model(group, model, context.space.ids))
