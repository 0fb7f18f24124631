"""From committed segments to a finished model: its index, its decision rule, its score and its manifest."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamhier.evaluation.measures import Measures
from streamhier.prediction.budget import WEIGHT_BYTES, document_bytes, searcher_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.pruning import cut_short, pruned
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.progress import Progress
from streamhier.sparse import I32, Lists, Rows, offsets_of, spans_within
from streamhier.store.corpus import DocumentReader
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.location import Location
from streamhier.store.model import Model, Tasks, Weights, write_model
from streamhier.store.replace import building, move_into_place
from streamhier.store.segments import TASK_COLUMNS, open_segment, segment_name
from streamhier.training.budget import NONZERO_BYTES, n_candidates_for
from streamhier.training.calibrate import calibrate
from streamhier.training.source import HELD, LEFT_OUT, Source
from streamhier.training.tasks import Context
from streamhier.training.workfolder import WorkFolder, remove_leftovers


def assemble(
    context: Context, folder: WorkFolder, progress: Progress
) -> tuple[Model, dict[int, GroupReader], dict[str, Any]]:
    """The model, its segments by their first tasks, and its facts. Writes nothing."""
    source, started = context.source, time.perf_counter()
    jobs = context.plan.jobs(context.budget)
    segments = {job.first_task: open_segment(folder.work, job.first_task) for job in jobs}
    table = np.concatenate([np.empty(0, np.int64), *(segment.get("tasks") for segment in segments.values())])
    columns = dict(zip(TASK_COLUMNS, table.reshape(-1, len(TASK_COLUMNS)).T, strict=True))
    steps = np.exp2(columns["exponent"]).astype(np.float32)
    model = Model(
        source.settings,
        context.forest,
        Tasks(context.plan.nodes, offsets_of(columns["n_weights"]), steps, columns["passing"].astype(np.uint16)),
        Weights(np.array(list(segments), np.int64), lambda first_task, name: segments[first_task].array(name)),
        source.idf,
        context.document_counts,
        n_candidates_for(source.corpus.facts, source.settings),
        calibration=None,
    )
    model, holdout = fit_and_score(context, model, list(segments.values()), progress)
    corpus_facts = source.corpus.facts
    facts = {
        "recipe": vars(folder.recipe),
        "text": corpus_facts.text,
        "numeric_ids": corpus_facts.numeric_ids,
        "n_categories": corpus_facts.n_categories,
        "n_edges": corpus_facts.n_edges,
        "n_leaves": int(np.count_nonzero(context.document_counts)),
        "n_documents": int(np.count_nonzero(source.roles)) - len(source.documents_in(LEFT_OUT)),
        "n_capped": int(columns["n_capped"].sum()),
        "holdout": holdout,
        "segment_seconds": [round(segment.facts["seconds"], 4) for segment in segments.values()],
        "layout_seconds": GroupReader(folder.work.child("layout")).facts.get("seconds"),
        "fitting_seconds": round(time.perf_counter() - started, 3),
    }
    return model, segments, facts


def finish(context: Context, folder: WorkFolder, progress: Progress) -> None:
    source, (model, segments, facts) = context.source, assemble(context, folder, progress)
    progress.start("Writing the model")
    if folder.model.is_hdf5:
        with building(folder.model) as built:
            write_store(built, source, model, segments, facts)
    else:
        GroupWriter(folder.work.child("weights")).commit("weights", {})  # so that plain Zarr finds the segments
        write_store(folder.work, source, model, segments, facts)
        if folder.work != folder.model:
            move_into_place(folder.work, folder.model)
    remove_leftovers(folder.model)


def write_store(
    location: Location, source: Source, model: Model, segments: dict[int, GroupReader], facts: dict[str, Any]
) -> None:
    corpus = source.corpus.group
    feature_ids = np.empty(source.n_features, np.uint64)
    feature_ids[source.ranks] = corpus.get("features/ids")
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
        group.commit("model", facts | write_model(group, model, feature_ids))


def fit_and_score(
    context: Context, model: Model, segments: list[GroupReader], progress: Progress
) -> tuple[Model, dict[str, float] | None]:
    """The model with its decision rule fitted, and its measures on the documents that `--holdout` left out."""
    source = context.source
    held, left_out = source.documents_in(HELD), source.documents_in(LEFT_OUT)
    if not len(held) and not len(left_out):
        return model, None
    largest_task, n_weights = int(np.diff(model.tasks.offsets).max(initial=0)), int(model.tasks.offsets[-1])
    room = context.budget.finishing_bytes - searcher_bytes(source.n_features, len(model.document_counts), largest_task)
    loaded = LoadedWeights.of(model) if len(left_out) and WEIGHT_BYTES * n_weights < room // 2 else None
    room = max(room // 2, context.budget.reader_bytes)
    ranker = Ranker(Searcher(model, graph_of(model, None), loaded), model.n_candidates)
    each = document_bytes(ranker.n_labels, ranker.beam, len(model.forest.roots))
    if len(held):
        progress.start("Fitting the decision rule")
        overrides = math.ceil(3 * sum(segment.n_bytes("held") for segment in segments) / len(held))
        batches = batches_of(source, held, room, each + overrides)
        ranker.model = model = replace(model, calibration=calibrate(ranker, batches, labels_of(source, held), segments))
    if not len(left_out):
        return model, None

    progress.start("Scoring the held-out documents", len(left_out))
    cut, measures, done = Cut.of(Selection(), model), Measures(source.corpus.taxonomy()), 0
    rankings = ((cut_short(ranker.rank(rows), cut), None) for _, rows in batches_of(source, left_out, room, each))
    for ranking, _ in pruned(rankings, cut, context.scratch):
        documents = left_out[done : done + len(ranking.offsets) - 1]
        measures.add(labels_of(source, documents), ranking)
        done += len(documents)
        progress.advance(len(documents))
    return model, measures.result()


def batches_of(source: Source, documents: I32, room_bytes: int, document_bytes: int) -> Iterator[tuple[I32, Rows]]:
    costs = offsets_of(NONZERO_BYTES * source.lengths[documents].astype(np.int64) + document_bytes)
    for start, stop in spans_within(costs, room_bytes):
        yield documents[start:stop], source.load(documents[start:stop], 1).rows


def labels_of(source: Source, documents: I32) -> Lists:
    reader, counts, labels = DocumentReader(source.corpus), [], []
    for start, stop, chosen in source.pieces(documents):
        piece = reader.labels(start, stop)
        is_chosen = np.zeros(stop - start, bool)
        is_chosen[chosen - start] = True
        counts.append(np.diff(piece.offsets)[is_chosen])
        labels.append(piece.items[np.repeat(is_chosen, np.diff(piece.offsets))])
    return Lists(offsets_of(np.concatenate(counts)), np.concatenate(labels))
