"""Running the new model over the documents that were held back: to fit its decision rule, and for `--holdout`."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from streamhier.calibration.fitting import Candidates, Described, calibrate
from streamhier.errors import SettingsError
from streamhier.evaluation.measures import Measures
from streamhier.evaluation.names import RANKS, Figures
from streamhier.evidence.profiles import Profiles
from streamhier.evidence.sources import Evidence, fit_sources, refit_sources
from streamhier.evidence.starting import shipped_weights
from streamhier.findings.base import judge
from streamhier.findings.results import NotCalibrated
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.trees.descent import Overrides
from streamhier.prediction.budget import WEIGHT_BYTES, document_bytes, searcher_bytes
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.priors import corrected
from streamhier.prediction.pruning import cut_short, pruned
from streamhier.prediction.ranker import Ranker
from streamhier.prediction.search import LoadedWeights, Searcher, graph_of
from streamhier.progress import Progress
from streamhier.sparse import (
    I32,
    NONZERO_BYTES,
    Bools,
    Ranking,
    Rows,
    Strings,
    offsets_of,
    only_items,
    owners_of,
    spans_within,
)
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays, StoredModel
from streamhier.store.segments import held_outputs
from streamhier.system import trim_heap
from streamhier.training.context import Context
from streamhier.training.documents.roles import LEFT_OUT
from streamhier.training.finishing.examples import CorpusExamples

Result = TypeVar("Result")
BatchWork = Callable[[Ranker, tuple[GroupReader, I32], Rows, Strings | None], Result]  # given `Queries.stored`

NO_DOCUMENTS = np.empty(0, np.int32)
UNUSED_SHARE = 0.1  # a vocabulary is open if it has this many unused categories for each that one document has


class Rankers:
    """As many rankers as the threads and the memory allow. How documents are dealt to them changes no result."""

    def __init__(
        self, context: Context, model: StoredModel, examples: CorpusExamples, is_allowed: Bools, selection: Selection
    ) -> None:
        n_labels = selection.n_candidates(model.n_candidates)
        self.rows, self.examples, budget, offsets = context.rows, examples, context.budget, model.tasks.offsets
        largest_task = int(np.diff(offsets).max(initial=0))
        each = searcher_bytes(len(model.idf), len(model.document_counts), largest_task, int(offsets[-1]))
        each += budget.examining_bytes
        n_rankers = int(np.clip(budget.finishing_bytes // (each + 2 * budget.reader_bytes), 1, context.n_threads))
        room = budget.finishing_bytes - n_rankers * (each + budget.reader_bytes)
        loaded = LoadedWeights.of(model, n_rankers) if WEIGHT_BYTES * offsets[-1] < room // 2 else None
        graph, self.evidence = graph_of(model, is_allowed & (model.document_counts > 0)), Evidence(model)
        self.batch_bytes = max(room // (2 if loaded else 1) // n_rankers, budget.reader_bytes // 2)
        self.rankers = [
            Ranker(Searcher(model, graph, loaded), self.evidence, is_allowed, n_labels, selection.top_k)
            for _ in range(n_rankers)
        ]
        self.document_bytes = document_bytes(n_labels, self.rankers[0].beam, len(model.forest.roots))
        self.reads_text = any(source.reads_text for source in context.budget.sources)

    def map(self, work: BatchWork[Result], documents: I32, extra_bytes: int) -> Iterator[Result]:
        """Yield `work` on batches of the documents, in their order. It takes `extra_bytes` more for each document."""
        sizes = NONZERO_BYTES * self.rows.lengths[documents].astype(np.int64) + self.document_bytes + extra_bytes
        if self.reads_text:
            sizes += 2 * self.rows.corpus.text_lengths()[documents]
        capacity = min(self.batch_bytes, int(sizes.sum()) // len(self.rankers) + int(sizes.max()))
        batches = (documents[start:stop] for start, stop in spans_within(offsets_of(sizes), capacity))

        def run(ranker: Ranker, batch: I32) -> Result:
            texts = Strings.joined(self.examples.texts(batch)) if self.reads_text else None
            return work(ranker, (self.examples.store, batch), self.rows.load(batch, 1).rows, texts)

        with ThreadPoolExecutor(len(self.rankers)) as threads:
            while some := list(islice(batches, len(self.rankers))):
                yield from threads.map(run, self.rankers, some)


def held_candidates(
    gathered: Candidates,
    segments: list[GroupReader],
    n_shared: int,
    ranker: Ranker,
    stored: tuple[GroupReader, I32],
    rows: Rows,
    texts: Strings | None,
) -> list[Described]:
    """Return the candidates that these held-out documents would have got unseen, with their inputs."""
    rows = only_items(rows, rows.features < n_shared)
    if ranker.model.settings.weighting != "none":
        owners = owners_of(rows.offsets)
        rows.values[:] /= np.sqrt(np.bincount(owners, np.square(rows.values)).clip(1e-30))[owners]
    batch = ranker.descend(rows, texts, Overrides(*held_outputs(segments, stored[1])))
    return gathered.described(ranker, batch._replace(stored=stored))


def allowed_when_held(taxonomy: Taxonomy, all_counts: I32, seen_counts: I32, seed: int) -> Bools:
    """Return the categories that a held-out document may be given by a model that saw `seen_counts` documents.

    A vocabulary that was made from the corpus's labels has a label only because some document does. There a match of
    an unseen label would always be right, so such labels are hidden, as they would be without their documents.
    """
    is_allowed, draws = ~taxonomy.is_deprecated, np.random.default_rng(seed).random(taxonomy.n_categories)
    has_children = taxonomy.has_children
    for is_among in (is_allowed & has_children, is_allowed & ~has_children):
        n_unused, n_single = (np.count_nonzero(is_among & (all_counts == count)) for count in (0, 1))
        is_allowed[is_among & (seen_counts == 0) & (all_counts > 0) & (draws * UNUSED_SHARE * n_single >= n_unused)] = 0
    return is_allowed


def gather_held(
    context: Context, model: StoredModel, segments: list[GroupReader], taxonomy: Taxonomy
) -> tuple[Candidates, dict[str, Arrays], I32]:
    """Return the held-out documents' candidates, each from sources that were fitted without its fold.

    With them come those of the last fold's arrays that are reused, and the documents that they were fitted on.
    """
    held, codes, sources = context.roles.held, context.roles.codes, context.budget.sources
    extra_bytes = math.ceil(3 * sum(segment.n_bytes("held") for segment in segments) / len(held))
    gathered, fitted, fitted_on = Candidates(context.scratch), None, NO_DOCUMENTS
    copies = np.flatnonzero(context.roles.is_copy & context.roles.is_trained).astype(np.int32)
    of_copies = np.bincount(context.rows.pieces.labels_of(copies).items, minlength=taxonomy.n_categories)
    text_counts = np.maximum(model.document_counts - of_copies, model.document_counts > 0)
    for code in np.unique(codes[held]):
        fold, with_copies = held[codes[held] == code], np.flatnonzero(context.roles.is_held & (codes == code))
        examples = CorpusExamples(context, taxonomy, with_copies.astype(np.int32))
        fitted = fit_sources(sources, examples) if fitted is None else refit_sources(fitted, fitted_on, examples)
        counts, fitted_on = examples.document_counts, examples.documents
        is_allowed = allowed_when_held(taxonomy, text_counts, counts, model.settings.seed)
        rankers = Rankers(
            context, replace(model, evidence=fitted, document_counts=counts), examples, is_allowed, Selection()
        )
        parts = rankers.map(partial(held_candidates, gathered, segments, context.space.n_shared), fold, extra_bytes)
        gathered.add(rankers.evidence.inputs, (one for part in parts for one in part), examples.labels(fold), counts)
        del rankers, parts
    return (
        gathered,
        {one.name: fitted[one.name] if fitted and one.reuses_arrays else {} for one in sources[1:]},
        fitted_on,
    )


def fit_and_score(
    context: Context, model: StoredModel, segments: list[GroupReader], progress: Progress
) -> tuple[StoredModel, Figures | None]:
    """Return the model with its evidence and decision rule, and its measures on what `--holdout` left out."""
    held, sources = context.roles.held, context.budget.sources
    left_out = context.roles.originals_among(context.roles.codes == LEFT_OUT)
    if model.settings.holdout and not len(left_out):
        raise SettingsError("--holdout needs two distinct labelled documents at least")
    if model.settings.rule != "calibrated" and not len(left_out):
        return model, None
    taxonomy, fitted = context.corpus.taxonomy(), None
    if Profiles in sources:
        model = replace(model, starting_weights=shipped_weights([source.name for source in sources]))
    with ThreadPoolExecutor(1) as thread:
        calibration, rest = None, context.budget.beside_calibrating() if context.n_threads > 1 else None
        if len(held):
            progress.start("Fitting the decision rule")
            gathered, fitted, fitted_on = gather_held(context, model, segments, taxonomy)
            trim_heap()
            n_trained = int(np.count_nonzero(context.roles.is_trained))
            calibration = thread.submit(calibrate, gathered, model, taxonomy, n_trained)
            del gathered
            if rest is None:
                calibration.result()
        examples = CorpusExamples(replace(context, budget=rest or context.budget), taxonomy, NO_DOCUMENTS)
        fitted = fit_sources(sources, examples) if fitted is None else refit_sources(fitted, fitted_on, examples)
        model = replace(model, evidence=fitted, calibration=calibration.result() if calibration else None)
    if model.settings.rule == "calibrated" and model.calibration is None:
        judge(NotCalibrated(model.settings.threshold, model.starting_weights is not None), progress)
    if not len(left_out):
        return model, None

    return model, holdout_measures(context, model, examples, left_out, progress)


def holdout_measures(
    context: Context, model: StoredModel, examples: CorpusExamples, left_out: I32, progress: Progress
) -> Figures:
    """Return the measures at k of full rankings, and the others of the labels that a bare `predict` gives."""
    progress.start("Scoring the documents left out", 2 * len(left_out))

    def measured(selection: Selection) -> Figures:
        rankers = Rankers(context, model, examples, ~examples.taxonomy.is_deprecated, selection)
        cut, measures, done = Cut.of(selection, model), Measures(examples.taxonomy), 0

        def ranked(ranker: Ranker, stored: tuple[GroupReader, I32], rows: Rows, texts: Strings | None) -> Ranking:
            ranking = ranker.rank_descended(ranker.descend(rows, texts)._replace(stored=stored))
            return cut_short(corrected(ranking, selection, model), cut)

        for ranking in pruned(rankers.map(ranked, left_out, 0), cut, context.scratch):
            documents = left_out[done : done + len(ranking.offsets) - 1]
            measures.add(examples.labels(documents), ranking)
            done += len(documents)
            progress.advance(len(documents))
        return measures.result()

    of_sets, of_rankings = measured(Selection()), measured(Selection(top_k=max(RANKS.values())))
    return of_sets | {name: of_rankings[name] for name in RANKS}
