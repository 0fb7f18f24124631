"""`update`, for the model: edit the forest, solve or adjust the tasks that the change touches, and commit."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from streamhier.features.space import FeatureSpace
from streamhier.memory import trim_heap
from streamhier.progress import Progress
from streamhier.sparse import I32, LANES
from streamhier.store.corpus import Corpus
from streamhier.store.generations import GenerationWriter
from streamhier.store.group import GroupReader
from streamhier.store.manifest import digest_of
from streamhier.store.model import read_model, write_model
from streamhier.store.segments import open_segment, task_records
from streamhier.store.weights import segments_of, tasks_of, weights_in
from streamhier.training.budget import NONZERO_BYTES, TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.pieces import Pieces
from streamhier.training.documents.postings import ForestIndex, LabelDocuments
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import TrainingRows
from streamhier.training.finishing.commit import History, commit_model
from streamhier.training.finishing.examples import with_current_evidence
from streamhier.training.planning.fingerprints import category_keys, document_digests
from streamhier.training.planning.plan import Plan
from streamhier.training.planning.prepare import min_weight_for
from streamhier.training.run import solve_jobs, unfinished_jobs
from streamhier.training.updating.arrivals import Arrivals, Passages, arrivals_in
from streamhier.training.updating.changes import TaskChanges, task_changes
from streamhier.training.updating.drift import Drift
from streamhier.training.updating.forest import edited, labels_without_leaf, with_successors
from streamhier.training.updating.homes import homes_for
from streamhier.training.updating.segments import Assembly, StoredTasks
from streamhier.training.workfolder import WorkFolder

PASSAGE_BYTES = 160  # for a label in one tree: a pair for each edge on its path, and their copies while sorting
WEIGHT_BYTES = 6


def adjusting_bytes(
    rows: TrainingRows, arrivals: Arrivals, budget: TrainingBudget, store: GroupReader
) -> tuple[int, int]:
    """Return the memory that all threads share while adjusting, and what each needs if its node has all arrivals."""
    n_rows, n_nonzeros = len(arrivals.documents), int(rows.lengths[arrivals.documents].sum(dtype=np.int64))
    n_labels = n_rows * -(-budget.facts.n_labels // budget.facts.n_documents) + int(arrivals.counts.sum())
    shared = NONZERO_BYTES * (n_nonzeros + 2 * n_rows) + PASSAGE_BYTES * n_labels * store.facts["n_trees"]
    weights = WEIGHT_BYTES * (2 * store.facts["largest_task"] + LANES * min(n_nonzeros, rows.n_features))
    return shared, int(budget.rows_bytes(np.array(n_rows), np.array(n_nonzeros))) + weights + budget.reader_bytes


def planned_update(
    corpus: Corpus, store: GroupReader, budget: TrainingBudget, folder: WorkFolder, scratch: Path | None, n_threads: int
) -> tuple[Context, TaskChanges, Arrivals]:
    """Return the context whose plan has the tasks to solve anew, what becomes of every task, and the new documents."""
    old, before, group = replace(read_model(store), evidence={}), History.read(store), corpus.group
    settings, roles = old.settings, Roles.of(corpus, old.settings, holds_out=False)
    space = FeatureSpace(corpus.facts.text, settings.weighting, store.get("features/ids"), old.idf, len(old.idf))
    space = space.extended(
        group.get("features/ids"), group.get("features/document_counts"), corpus.facts.n_documents, settings
    )
    rows, labelled = TrainingRows(Pieces(corpus), space), LabelDocuments(corpus, roles.is_trained, scratch)
    counts = labelled.document_counts()
    followed = with_successors(old.forest, corpus.taxonomy().current_categories(), counts)
    old_counts, is_leaf = np.zeros(len(counts), np.int32), followed.n_children == 0
    old_counts[followed.categories[is_leaf]] = old.document_counts[old.forest.categories[is_leaf]]
    arrivals, labels = arrivals_in(rows, labelled, old_counts), labels_without_leaf(followed, counts)
    label_keys, homes = category_keys(corpus)[labels], homes_for(labels, old, rows, labelled)
    new = edited(followed, before.node_keys, counts, labels, label_keys, homes)
    can_adjust = sum(adjusting_bytes(rows, arrivals, budget, store)) <= budget.working_bytes
    digests = document_digests(corpus, new.forest, labelled)
    changes = task_changes(old, before, new, digests, counts, arrivals.counts, float(rows.lengths.mean()), can_adjust)
    nodes = changes.nodes[changes.is_solved]
    index = ForestIndex(new.forest, labelled)
    plan = Plan.of(new.forest, index, rows.lengths, budget, nodes[np.diff(nodes, prepend=-1) != 0])
    places = places_among(changes.nodes, plan)
    is_solved = changes.is_solved[places]
    context = Context(
        settings=settings,
        roles=roles,
        rows=rows,
        forest=new.forest,
        index=index,
        plan=plan.with_only(is_solved),
        budget=budget,
        scratch=scratch,
        document_counts=counts,
        node_keys=new.keys,
        fingerprints=changes.history.fingerprints[places[is_solved]],
        min_weight=min_weight_for(rows, settings),
        n_threads=n_threads,
        inputs=digest_of(vars(folder.recipe)),
    )
    return context, changes, arrivals


def places_among(nodes: I32, plan: Plan) -> np.ndarray:
    """Return the place of each of the plan's tasks among all tasks, which have these nodes."""
    order = np.argsort(nodes, kind="stable")
    return order[np.searchsorted(nodes[order], plan.nodes)] + plan.groups


def updated_segments(
    context: Context,
    changes: TaskChanges,
    arrivals: Arrivals,
    store: GroupReader,
    folder: WorkFolder,
    progress: Progress,
) -> list[GroupReader]:
    jobs, rows, budget = unfinished_jobs(context, folder, progress), context.rows, context.budget
    progress.start("Solving what the change touches", sum(job.cost for job in jobs))
    solve_jobs(context, jobs, folder, progress)
    trim_heap()
    solved = [open_segment(folder.work, context.fingerprint_of(job)) for job in context.plan.jobs(budget)]
    solved_places = np.zeros(len(changes.nodes), np.int64)
    solved_places[places_among(changes.nodes, context.plan)] = np.arange(len(context.plan.nodes))
    pool = passages = None
    shared_bytes, thread_bytes = 0, 2 * budget.reader_bytes
    if changes.is_adjusted.any():
        shared_bytes, thread_bytes = adjusting_bytes(rows, arrivals, budget, store)
        pool, labels = rows.load(arrivals.documents, 1), rows.pieces.labels_of(arrivals.documents)
        passages = Passages(context.forest, arrivals.documents, labels, len(context.document_counts))
    old, new = StoredTasks(segments_of(store), rows.n_features), StoredTasks(solved, rows.n_features)
    n_threads = int(np.clip((budget.working_bytes - shared_bytes) // thread_bytes, 1, context.n_threads))
    return Assembly(context, changes, old, new, solved_places, pool, passages).segments(
        folder.work, n_threads, progress
    )


def update_model(
    corpus: Corpus,
    store: GroupReader,
    budget: TrainingBudget,
    folder: WorkFolder,
    scratch: Path | None,
    n_threads: int,
    progress: Progress,
) -> None:
    """Commit the folder's draft: the model in `store`, brought up to date with the corpus's last update."""
    progress.start("Finding what the change touches")
    context, changes, arrivals = planned_update(corpus, store, budget, folder, scratch, n_threads)
    segments = updated_segments(context, changes, arrivals, store, folder, progress)
    records, space = task_records([segment.get("tasks") for segment in segments]), context.space
    model = replace(
        read_model(store),
        forest=context.forest,
        tasks=tasks_of(changes.nodes, records),
        weights=weights_in(segments, len(space)),
        idf=space.idf,
        document_counts=context.document_counts,
    )
    model = with_current_evidence(context, model)
    n_documents = int(np.count_nonzero(context.roles.is_trained))
    facts: dict[str, Any] = {
        "n_capped": int(records.n_capped.sum()),
        "holdout": None,
        "drift": vars(Drift.of(store.facts).after(len(arrivals.documents), store.facts["n_documents"], n_documents)),
        "last_update": {
            "n_tasks": len(changes.nodes),
            "n_solved": int(changes.is_solved.sum()),
            "n_adjusted": int(changes.is_adjusted.sum()),
        },
    }
    progress.start("Writing the model")
    with GenerationWriter(folder.draft, store, store) as group:
        facts = store.facts | facts | write_model(group, model, space.ids)
        commit_model(group, context, folder.recipe, segments, changes.history, facts)
