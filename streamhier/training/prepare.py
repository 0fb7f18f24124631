"""Everything that comes before solving: the forest, its index and the plan, made once and kept for a resume."""

import time
from dataclasses import fields
from pathlib import Path

from streamhier.config import Settings
from streamhier.progress import Progress
from streamhier.store.corpus import Corpus
from streamhier.store.group import GroupWriter
from streamhier.store.location import Location
from streamhier.store.model import read_forest, write_centroids, write_forest
from streamhier.training.budget import Budget
from streamhier.training.layout import choose_forest
from streamhier.training.plan import Plan
from streamhier.training.postings import ForestIndex, LabelDocuments
from streamhier.training.source import Source
from streamhier.training.tasks import Context
from streamhier.training.workfolder import committed


def prepare(
    corpus: Corpus,
    settings: Settings,
    budget: Budget,
    work: Location | None,
    scratch: Path | None,
    n_threads: int,
    progress: Progress,
) -> Context:
    """Takes the layout from the folder `work` if it is there, and puts it there otherwise."""
    progress.start("Planning")
    started = time.perf_counter()
    source = Source(corpus, settings, budget.keeps_corpus)
    labelled = LabelDocuments(source, scratch)
    if work and (layout := committed(work.child("layout"), "layout")):
        forest = read_forest(layout)
        index, plan = ForestIndex(forest, labelled), Plan(*(layout.get(f"plan/{field.name}") for field in fields(Plan)))
        return Context(source, forest, index, plan, budget, scratch, labelled.document_counts(), n_threads)

    forest, centroids = choose_forest(source, labelled, budget, n_threads, progress)
    index = ForestIndex(forest, labelled)
    plan = Plan.of(forest, index, source.lengths, budget)
    if work:
        with GroupWriter(work.child("layout")) as group:
            write_forest(group, forest)
            write_centroids(group, centroids)
            for field in fields(Plan):
                group.put(f"plan/{field.name}", getattr(plan, field.name))
            group.commit("layout", {"seconds": round(time.perf_counter() - started, 3)}, durable=False)
    return Context(source, forest, index, plan, budget, scratch, labelled.document_counts(), n_threads)
