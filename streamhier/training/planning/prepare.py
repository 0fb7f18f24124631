"""Everything that comes before solving: the forest, its index and the plan, made once and kept for a resume."""

import time
from dataclasses import fields
from pathlib import Path

import numpy as np

from streamhier.config import Settings
from streamhier.hierarchy.forest import Forest
from streamhier.progress import Progress
from streamhier.store.corpus import Corpus
from streamhier.store.group import GroupWriter, committed
from streamhier.store.location import Location
from streamhier.store.manifest import digest_of
from streamhier.store.model import read_forest, write_forest
from streamhier.store.recipe import Recipe
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.postings import ForestIndex, LabelDocuments, rejections_by_node
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.row_file import RowFile
from streamhier.training.documents.rows import TrainingRows
from streamhier.training.layout.choose import choose_forest
from streamhier.training.planning.fingerprints import category_keys, document_digests, node_keys_of, task_fingerprints
from streamhier.training.planning.plan import Plan

USUAL_NONZEROS = 128  # of a document; up to here the setting `min_weight` holds as it is


def min_weight_for(rows: TrainingRows, settings: Settings) -> float:
    """Scale the setting: weights shrink as rows get longer, and as their length spreads over more features."""
    spread = max(1.0, rows.corpus.facts.n_nonzeros / max(1, rows.n_documents) / USUAL_NONZEROS) ** 0.5
    if settings.weighting != "none" or not rows.n_documents:
        return settings.min_weight / spread
    first = next(rows.stream(np.arange(rows.pieces.bounds[1], dtype=np.int32)))
    length = float(np.sqrt(np.square(first.values, dtype=np.float64).sum() / (len(first.offsets) - 1)))
    return settings.min_weight / spread / max(1.0, length)


def prepare(
    corpus: Corpus,
    settings: Settings,
    budget: TrainingBudget,
    work: Location | None,
    scratch: Path | None,
    n_threads: int,
    progress: Progress,
    recipe: Recipe | None = None,
) -> Context:
    """Return the run's context. The layout is taken from the folder `work` if it is there, and put there otherwise."""
    progress.start("Planning")
    started, roles = time.perf_counter(), Roles.of(corpus, settings, budget.n_held)
    n_readers = min(n_threads, 1 + (budget.working_bytes - budget.layout_bytes) // budget.reader_bytes)
    rows = TrainingRows.fitted(corpus, settings, roles, budget.keeps_corpus, n_readers)
    if not budget.keeps_corpus:
        rows.file = RowFile(rows.pieces, scratch)
    labelled = LabelDocuments(corpus, roles.is_trained, scratch)
    layout = committed(work.child("layout"), "layout") if work else None
    forest = read_forest(layout) if layout else choose_forest(rows, roles, labelled, budget, n_threads, progress)
    takes_rejections = settings.graph == "reshaped" and not settings.cascade  # the papers' methods stay as they are
    index = ForestIndex(forest, labelled, rejections_by_node(forest, labelled) if takes_rejections else None)
    if layout:
        plan = Plan(*(layout.get(f"plan/{field.name}") for field in fields(Plan)))
    else:
        plan = Plan.of(forest, index, rows.lengths, budget)
        if work:
            write_layout(work.child("layout"), forest, plan, time.perf_counter() - started)
    keys, digests = (
        node_keys_of(forest, category_keys(corpus)),
        document_digests(corpus, forest, labelled, index.rejections),
    )
    return Context(
        settings=settings,
        roles=roles,
        rows=rows,
        forest=forest,
        index=index,
        plan=plan,
        budget=budget,
        scratch=scratch,
        document_counts=labelled.document_counts(),
        node_keys=keys,
        fingerprints=task_fingerprints(forest, keys, digests, plan.nodes, plan.groups, settings),
        min_weight=min_weight_for(rows, settings),
        n_threads=n_threads,
        inputs=digest_of(recipe and vars(recipe)),
    )


def write_layout(location: Location, forest: Forest, plan: Plan, seconds: float) -> None:
    with GroupWriter(location) as group:
        write_forest(group, forest)
        for field in fields(Plan):
            group.put(f"plan/{field.name}", getattr(plan, field.name))
        group.commit("layout", {"seconds": round(seconds, 3)}, durable=False)
