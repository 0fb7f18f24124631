"""`update`, for the model: edit the forest, solve or adjust the tasks that the change touches, and commit."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from streamhier.evidence.sources import fit_sources, sources_named
from streamhier.features.identity import corpus_hashes
from streamhier.progress import Progress
from streamhier.review.verdicts import verdicts_of
from streamhier.sparse import U64, distinct, is_in_sorted
from streamhier.store.corpus import Corpus
from streamhier.store.generations import GenerationWriter
from streamhier.store.model import SEEN, Arrays, StoredModel, read_model, write_model
from streamhier.store.model_facts import ModelStore
from streamhier.store.patches import Segment
from streamhier.store.segments import open_segment
from streamhier.store.weights import records_of, segments_of, tasks_of, weights_in
from streamhier.system import trim_heap
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.finishing.commit import commit_model
from streamhier.training.finishing.examples import CorpusExamples
from streamhier.training.run import solve_jobs, unfinished_jobs
from streamhier.training.workfolder import WorkFolder
from streamhier.updating.model.arrivals import Arrivals, Passages
from streamhier.updating.model.changes import TaskChanges
from streamhier.updating.model.novelty import sizes_in_training
from streamhier.updating.model.patching import StoredTasks, patch_bytes
from streamhier.updating.model.prepare import adjusting_bytes, places_among, prepare_update
from streamhier.updating.model.segments import Assembly


def updated_segments(
    context: Context,
    changes: TaskChanges,
    arrivals: Arrivals,
    store: ModelStore,
    folder: WorkFolder,
    progress: Progress,
) -> list[Segment]:
    jobs, rows, budget = unfinished_jobs(context, folder, progress), context.rows, context.budget
    progress.start("Solving what the change touches", sum(job.effort for job in jobs))
    solve_jobs(context, jobs, folder.work, progress)
    trim_heap()
    solved = [Segment(open_segment(folder.work, context.fingerprint_of(job))) for job in context.plan.jobs(budget)]
    solved_places = np.zeros(len(changes.nodes), np.int64)
    solved_places[places_among(changes.nodes, context.plan)] = np.arange(len(context.plan.nodes))
    pool = passages = None
    shared_bytes, thread_bytes = 0, 2 * budget.reader_bytes + patch_bytes(store.facts.n_weights)
    if changes.is_adjusted.any():
        shared_bytes, thread_bytes = adjusting_bytes(rows, arrivals, budget, store)
        pool, labels = rows.load(arrivals.documents, 1), rows.pieces.labels_of(arrivals.documents)
        passages = Passages(context.forest, arrivals.documents, labels, len(context.document_counts))
    old, new = StoredTasks(segments_of(store), rows.n_features), StoredTasks(solved, rows.n_features)
    n_threads = int(np.clip((budget.working_bytes - shared_bytes) // thread_bytes, 1, context.n_threads))
    return Assembly(context, changes, old, new, solved_places, pool, passages, folder.recipe.erases).segments(
        folder.work, n_threads, progress
    )


def current_evidence(
    context: Context, model: StoredModel, store: ModelStore, arrivals: Arrivals, erases: bool
) -> dict[str, Arrays]:
    """Return the sources' arrays for the corpus as it is now. The model's own are used up."""
    if not model.evidence:
        return {}
    corpus, sources = context.corpus, sources_named(model.evidence)
    examples = CorpusExamples(context, corpus.taxonomy(), np.empty(0, np.int32))
    old, names = store.group.records, [name for name in corpus.group.records if name.startswith("taxonomy/")]
    if erases or not all(name in old and old[name].has_contents_of(corpus.group.records[name]) for name in names):
        model.evidence.clear()
        return fit_sources(sources, examples)
    return {one.name: one.extend(model.evidence[one.name], arrivals.documents, examples) for one in sources[1:]}


def seen_since(store: ModelStore, context: Context, arrivals: Arrivals) -> U64 | None:
    """Return the hashes of the documents that the weights have seen, or None if the model has no record of them."""
    if SEEN not in store.group:
        return None
    seen, hashes = store.group.get(SEEN), corpus_hashes(context.corpus, "word_hashes")
    # With `--holdout`, a document that was left out may come to be trained on.
    new = distinct(hashes[context.roles.is_trained if context.settings.holdout else arrivals.documents])
    new = new[~is_in_sorted(new, seen)]
    return np.insert(seen, np.searchsorted(seen, new), new)


def update_model(
    corpus: Corpus,
    store: ModelStore,
    budget: TrainingBudget,
    folder: WorkFolder,
    scratch: Path | None,
    n_threads: int,
    progress: Progress,
) -> None:
    """Commit the folder's draft: the model in `store`, brought up to date with the corpus's last update."""
    progress.start("Finding what the change touches")
    context, changes, arrivals = prepare_update(corpus, store, budget, folder.recipe, scratch, n_threads)
    segments = updated_segments(context, changes, arrivals, store, folder, progress)
    records, space = records_of(segments), context.space
    model = replace(
        read_model(store),
        forest=context.forest,
        tasks=tasks_of(changes.nodes, records),
        weights=weights_in(segments, len(space)),
        idf=space.idf,
        document_counts=context.document_counts,
        verdicts=verdicts_of(corpus, context.document_counts),
    )
    model = replace(model, evidence=current_evidence(context, model, store, arrivals, folder.recipe.erases))
    n_documents = int(np.count_nonzero(context.roles.is_trained))
    facts: dict[str, Any] = {
        "n_capped": int(records.n_capped.sum()),
        "holdout": None,
        "corpus_sizes": sizes_in_training(corpus, store),
        "drift": vars(store.facts.drift.after(len(arrivals.documents), store.facts.n_documents, n_documents)),
        "last_update": {
            "n_tasks": len(changes.nodes),
            "n_solved": int(changes.is_solved.sum()),
            "n_adjusted": int(changes.is_adjusted.sum()),
        },
    }
    seen = None if folder.recipe.erases else seen_since(store, context, arrivals)
    progress.start("Writing the model")
    with GenerationWriter(folder.draft, store.group, store.group) as group:
        facts = store.group.facts | facts | write_model(group, model, space.ids)
        commit_model(group, context, folder.recipe, model.weights, changes.history, facts, seen)
