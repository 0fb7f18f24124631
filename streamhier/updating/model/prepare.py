"""Everything that comes before an update solves: the new forest, what becomes of each task, and the plan."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamhier.features.space import FeatureSpace
from streamhier.prediction.budget import WEIGHT_BYTES
from streamhier.sparse import I32, LANES, NONZERO_BYTES, U64
from streamhier.store.corpus import Corpus
from streamhier.store.manifest import digest_of
from streamhier.store.model import StoredModel, read_model
from streamhier.store.model_facts import ModelStore
from streamhier.store.recipe import Recipe
from streamhier.training.budget import TrainingBudget
from streamhier.training.context import Context
from streamhier.training.documents.pieces import Pieces
from streamhier.training.documents.postings import ForestIndex, LabelDocuments, rejections_by_node
from streamhier.training.documents.roles import Roles
from streamhier.training.documents.rows import TrainingRows
from streamhier.training.finishing.commit import History
from streamhier.training.planning.fingerprints import category_keys, document_digests
from streamhier.training.planning.plan import Plan
from streamhier.training.planning.prepare import min_weight_for
from streamhier.updating.model.arrivals import Arrivals, arrivals_in
from streamhier.updating.model.changes import TaskChanges, task_changes
from streamhier.updating.model.forest import EditedForest, edited, labels_without_leaf, with_successors
from streamhier.updating.model.homes import homes_for
from streamhier.updating.model.patching import patch_bytes

PASSAGE_BYTES = 160  # for a label in one tree: a pair for each edge on its path, and their copies while sorting


def adjusting_bytes(
    rows: TrainingRows, arrivals: Arrivals, budget: TrainingBudget, store: ModelStore
) -> tuple[int, int]:
    """Return the memory that all threads share while adjusting, and what each needs if its node has all arrivals."""
    n_rows, n_nonzeros = len(arrivals.documents), int(rows.lengths[arrivals.documents].sum(dtype=np.int64))
    n_labels = n_rows * -(-budget.facts.n_labels // budget.facts.n_documents) + int(arrivals.counts.sum())
    shared = NONZERO_BYTES * (n_nonzeros + 2 * n_rows) + PASSAGE_BYTES * n_labels * store.facts.n_trees
    changed = (WEIGHT_BYTES + 5) * LANES * min(n_nonzeros, rows.n_features)  # also as floats, and compared
    weights = 2 * WEIGHT_BYTES * store.facts.largest_task + changed + patch_bytes(store.facts.n_weights)
    return shared, int(budget.rows_bytes(np.array(n_rows), np.array(n_nonzeros))) + weights + budget.reader_bytes


def places_among(nodes: I32, plan: Plan) -> np.ndarray:
    """Return the place of each of the plan's tasks among all tasks, which have these nodes."""
    order = np.argsort(nodes, kind="stable")
    return order[np.searchsorted(nodes[order], plan.nodes)] + plan.groups


def extended_rows(corpus: Corpus, store: ModelStore, old: StoredModel) -> TrainingRows:
    """Return the corpus's rows in the model's feature space, with the features appended that it lacks."""
    ids, counts = corpus.group.get("features/ids"), corpus.group.get("features/document_counts")
    space = FeatureSpace.of_model(store, old)
    return TrainingRows(Pieces(corpus), space.extended(ids, counts, corpus.facts.n_documents, old.settings))


def forest_for_labels(
    old: StoredModel, keys: U64, rows: TrainingRows, labelled: LabelDocuments
) -> tuple[EditedForest, Arrivals]:
    """Return the forest with a leaf for each of the corpus's labels, and the documents that are new to those."""
    corpus, counts = rows.corpus, labelled.document_counts()
    followed = with_successors(old.forest, corpus.taxonomy().label_map.current, counts)
    old_counts, is_leaf = np.zeros(len(counts), np.int32), followed.n_children == 0
    old_counts[followed.categories[is_leaf]] = old.document_counts[old.forest.categories[is_leaf]]
    labels = labels_without_leaf(followed, counts)
    label_keys, homes = category_keys(corpus)[labels], homes_for(labels, old, rows, labelled)
    return edited(followed, keys, counts, labels, label_keys, homes), arrivals_in(rows, labelled, old_counts)


def prepare_update(
    corpus: Corpus, store: ModelStore, budget: TrainingBudget, recipe: Recipe, scratch: Path | None, n_threads: int
) -> tuple[Context, TaskChanges, Arrivals]:
    """Return the context whose plan has the tasks to solve anew, what becomes of every task, and the new documents."""
    old, before = replace(read_model(store), evidence={}), History.read(store.group)
    with ThreadPoolExecutor(1) as threads:
        extending, roles = threads.submit(extended_rows, corpus, store, old), Roles.for_update(corpus, old.settings)
        labelled, rows = LabelDocuments(corpus, roles.is_trained, scratch), extending.result()
        new, arrivals = forest_for_labels(old, before.node_keys, rows, labelled)
        rejections, counts = rejections_by_node(new.forest, labelled), labelled.document_counts()
        digesting = threads.submit(document_digests, corpus, new.forest, labelled, rejections)
        index, digests = ForestIndex(new.forest, labelled, rejections), digesting.result()
    can_adjust = sum(adjusting_bytes(rows, arrivals, budget, store)) <= budget.working_bytes
    changes = task_changes(
        old,
        before,
        new,
        digests,
        counts,
        arrivals.counts,
        corpus.facts,
        can_adjust,
        recipe.erases,
        list(index.rejections),
    )

    nodes = changes.nodes[changes.is_solved]
    plan = Plan.of(new.forest, index, rows.lengths, budget, nodes[np.diff(nodes, prepend=-1) != 0])
    plan = plan.with_only(changes.is_solved[places_among(changes.nodes, plan)])
    context = Context(
        settings=old.settings,
        roles=roles,
        rows=rows,
        forest=new.forest,
        index=index,
        plan=plan,
        budget=budget,
        scratch=scratch,
        document_counts=counts,
        node_keys=new.keys,
        fingerprints=changes.history.fingerprints[places_among(changes.nodes, plan)],
        min_weight=min_weight_for(rows, old.settings),
        n_threads=n_threads,
        inputs=digest_of(vars(recipe)),
    )
    return context, changes, arrivals
