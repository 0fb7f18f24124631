"""Training without one fold of the documents, and judging that fold's labels with the result."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamhier.auditing.doubts import Doubts, doubts_of
from streamhier.auditing.given import LabelPaths
from streamhier.kernels.basics.rows import scale_to_unit
from streamhier.prediction.choice import Selection
from streamhier.prediction.ranker import Ranker
from streamhier.progress import Progress
from streamhier.sparse import I32, Bools, Rows, Strings
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.location import Location
from streamhier.store.model import StoredModel
from streamhier.store.patches import Segment
from streamhier.store.segments import has_segment, open_segment
from streamhier.store.weights import records_of, tasks_of, weights_in
from streamhier.system import trim_heap
from streamhier.training.context import Context
from streamhier.training.documents.postings import ForestIndex, LabelDocuments
from streamhier.training.documents.roles import LEFT_OUT, Roles
from streamhier.training.finishing.examples import CorpusExamples
from streamhier.training.finishing.scoring import Rankers
from streamhier.training.planning.plan import Plan
from streamhier.training.run import solve_jobs

N_FOLDS = 3
CANDIDATES_PER_LABEL = 2  # enough to find one that the document lacks
EDGE_BYTES = 120  # an edge on the path of a document's label, while those are sorted and scored
MULTILABEL_MEAN = 1.1  # labels a document, from which one may lack a label though those that it has are right


def mean_labels_of(facts: CorpusFacts) -> float:
    return facts.n_labels / (facts.n_documents - facts.n_unlabelled)


def fold_marks(roles: Roles, fold: int) -> Bools:
    """Return which documents are in a fold. Copies of a text have one role, and so one fold."""
    return roles.is_trained & (roles.codes % N_FOLDS == fold)


def context_without(whole: Context, fold: int) -> Context:
    """Return the context of a training that has the same tree and features, and all documents but the fold's."""
    codes = np.where(fold_marks(whole.roles, fold), np.uint8(LEFT_OUT), whole.roles.codes)
    roles = replace(whole.roles, codes=codes, is_held=np.zeros(len(codes), bool))
    labelled = LabelDocuments(whole.corpus, roles.is_trained, whole.scratch)
    index = ForestIndex(whole.forest, labelled)
    plan = Plan.of(whole.forest, index, whole.rows.lengths, whole.budget)
    return replace(whole, roles=roles, index=index, plan=plan, document_counts=labelled.document_counts())


def solved_model(context: Context, work: Location, stage: str, progress: Progress) -> StoredModel:
    """Solve the jobs whose segments are not in the folder yet, and return the tree with its weights."""
    jobs = context.plan.jobs(context.budget)
    left = [job for job in jobs if not has_segment(work, context.fingerprint_of(job))]
    progress.start(stage, sum(job.effort for job in left))
    solve_jobs(context, left, work, progress)
    trim_heap()
    segments = [Segment(open_segment(work, context.fingerprint_of(job))) for job in jobs]
    return StoredModel(
        settings=context.settings,
        forest=context.forest,
        tasks=tasks_of(context.plan.nodes, records_of(segments)),
        weights=weights_in(segments, len(context.space)),
        idf=context.space.idf,
        document_counts=context.document_counts,
        n_candidates=math.ceil(CANDIDATES_PER_LABEL * mean_labels_of(context.corpus.facts)) + 1,
        evidence={},
        calibration=None,
    )


def hide_own_features(rows: Rows, context: Context) -> None:
    """Zero the features that only a row's own text has. A new document's row would lack them, and be scaled so."""
    rows.values[rows.features >= context.space.n_shared] = 0
    if context.settings.weighting != "none":
        scale_to_unit(rows)
        rows.values[np.isnan(rows.values)] = 0  # of a row that has no other features


def fold_doubts(context: Context, model: StoredModel, documents: I32) -> Iterator[Doubts]:
    """Yield the doubts about these ascending documents, a batch at a time."""
    taxonomy, mean_labels = context.corpus.taxonomy(), mean_labels_of(context.corpus.facts)
    paths, examples = LabelPaths(model.forest, taxonomy.n_categories), CorpusExamples(context, taxonomy, documents[:0])
    rankers = Rankers(context, model, examples, ~taxonomy.is_deprecated, Selection())
    searcher, is_multilabel = rankers.rankers[0].searcher, mean_labels >= MULTILABEL_MEAN

    def judged(ranker: Ranker, stored: tuple[GroupReader, I32], rows: Rows, texts: Strings | None) -> Doubts:
        hide_own_features(rows, context)
        given = examples.labels(stored[1])
        log_scores = paths.log_scores(ranker.searcher, rows, given)
        return doubts_of(given, log_scores, ranker.rank(rows, None), model.document_counts, is_multilabel)

    leaves = np.flatnonzero(model.forest.n_children == 0)
    uses = model.document_counts[model.forest.categories[leaves]]
    n_edges = mean_labels * np.average(searcher.graph.levels[leaves], weights=uses)
    return rankers.map(judged, documents, math.ceil(EDGE_BYTES * n_edges))
