"""Keeping a corpus and its model in step through an update, a kill and an undo."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from streamhier.config import Settings
from streamhier.encoder.run import encoder_of, finish_encoding
from streamhier.errors import StoreError
from streamhier.evidence.sources import sources_named
from streamhier.findings.base import judge
from streamhier.findings.results import TrainingWorthwhile
from streamhier.ingestion.target import Target
from streamhier.kernels.cache import compile_imported
from streamhier.memory import Limit, parse_size, resolve_threads
from streamhier.permissions import Audience
from streamhier.progress import Progress
from streamhier.store.cleanup import leftovers, remove_unused
from streamhier.store.corpus import Corpus
from streamhier.store.generations import keep_alone
from streamhier.store.group import GroupReader, digest_of_arrays
from streamhier.store.location import Location
from streamhier.store.model_facts import ModelStore
from streamhier.store.replace import sole_writer
from streamhier.system import trim_heap
from streamhier.training.budget import TrainingBudget
from streamhier.training.run import claim_folder, train_model
from streamhier.updating.corpus.changes import TITLES, CorpusChanges
from streamhier.updating.corpus.request import UpdateRequest
from streamhier.updating.corpus.run import Follower, update_corpus
from streamhier.updating.model.novelty import reason_to_train
from streamhier.updating.model.run import update_model
from streamhier.updating.undo import marks_of, undo_last
from streamhier.version import __version__


@dataclass(frozen=True)
class UpdateSummary:
    """What `update` did or, after a dry run, would do."""

    has_changed: bool
    n_documents: int  # in the corpus afterwards
    changes: dict[str, tuple[int, tuple[str, ...]]]  # for each kind that happened: how often, and the first cases
    n_tasks: int = 0  # of the model, if it was updated in part
    n_solved: int = 0  # tasks, anew
    n_adjusted: int = 0  # tasks, to the new documents
    was_trained_in_full: bool = False
    needs_training: bool = False  # whether so much has changed that `train --overwrite` is worthwhile
    undone: str | None = None  # the command that `undo` took back
    undone_in: tuple[str, ...] = ()  # the stores that this changed


def obstacle_to_updating(settings: Settings) -> str | None:
    """Return the setting that keeps a model from being updated in part, if there is one."""
    needed = {"graph": "reshaped", "learner": "dcasvm", "stopping": "all-rows", "rule": "calibrated", "cascade": False}
    return next(
        (f"{name} = {getattr(settings, name)}" for name in needed if getattr(settings, name) != needed[name]), None
    )


class Updater(ExitStack):
    """Holds both stores' locks. The corpus changes first, so after a kill the model is one generation behind it."""

    def __init__(
        self,
        corpus: Location,
        model: Location,
        mem_limit: str | int | None,
        threads: int | None,
        scratch: Path | None,
        progress: Progress,
        dry_run: bool,
    ) -> None:
        super().__init__()
        self.corpus, self.model, self.scratch, self.progress, self.dry_run = corpus, model, scratch, progress, dry_run
        self.limit, self.n_threads = Limit.resolve(mem_limit, progress), resolve_threads(threads)
        self.asked_limit = None if mem_limit is None else parse_size(mem_limit)
        for location, kind in ((self.corpus, "corpus"), (self.model, "model")):
            GroupReader(location, kind).close()
        with ExitStack() as locks:
            for location in () if dry_run else (self.corpus, self.model):
                locks.enter_context(sole_writer(location))
                remove_unused(location, keeps_drafts=True)  # what a kill just after a commit left
            self.push(locks.pop_all())

    def is_behind(self) -> bool:
        """Return whether the model lacks the corpus's last update. Refuses a model of some other corpus."""
        with closing(GroupReader(self.corpus)) as corpus, closing(ModelStore(self.model)) as model:
            trained_on, previous = model.facts.recipe.corpus, corpus.manifest.get("previous")
            if trained_on != corpus.digest and not (previous and trained_on == digest_of_arrays(previous)):
                raise StoreError(
                    f"{self.model} was not trained on {self.corpus} as it is now, or as it was before its last update. "
                    "Name its corpus with --corpus, or run train --overwrite first"
                )
            return bool(trained_on != corpus.digest)

    def apply(self, request: UpdateRequest) -> UpdateSummary:
        with closing(Corpus(self.corpus)) as corpus, closing(ModelStore(self.model)) as model:
            check = partial(TrainingBudget.checked, model.facts.settings, self.limit)
            check(corpus.facts, corpus.group.n_bytes("taxonomy/"))
            encoder_of(corpus, self.limit, self.n_threads)
        compile_imported(self.limit, self.progress)
        if was_behind := self.is_behind():
            self.progress.note(f"{self.model} lacks the last update of {self.corpus}: that comes first.")
            if not self.dry_run:
                self.update_model(erases=False)
        audience = Audience.of_files([*request.paths, request.hierarchy, request.names])
        target = Target(self.corpus, self.limit, self.n_threads, self.scratch, self.progress, None, None, audience)
        with closing(GroupReader(self.model)) as group:
            follower = Follower(marks_of(group, self.corpus), check)
        changes = update_corpus(request, target, follower)
        trim_heap()
        if not self.dry_run and (self.is_behind() or request.erase):
            self.update_model(request.erase)
            if request.erase:
                self.drop_earlier_generations()
        return self.summary_of(changes, changes.has_changed or was_behind or request.erase)

    def drop_earlier_generations(self) -> None:
        """Leave each store only its present generation, or refuse with what could not be removed."""
        for location in (self.corpus, self.model):
            keep_alone(GroupReader(location))
        if left := [*leftovers(self.corpus), *leftovers(self.model)]:
            raise StoreError(
                f"the documents are removed, but not yet erased: {left[0]} is in use by another program, or cannot "
                "be deleted. Mend that and run the command again"
            )

    def update_model(self, erases: bool) -> None:
        finish_encoding(self.corpus, self.limit, self.n_threads, self.progress)
        corpus, store = Corpus(self.corpus), ModelStore(self.model)
        settings, old = store.facts.settings, store.facts.recipe
        obstacle = obstacle_to_updating(settings) if "history/node_keys" in store.group else "format 1"
        is_own = corpus.group.facts.get("updated_for") == marks_of(store.group, self.corpus)
        reason = f"A model with {obstacle} cannot be updated in part" if obstacle else reason_to_train(corpus, store)
        optional = [source.name for source in sources_named(store.facts.sources) if source.is_optional]
        if optional and not TrainingBudget.of(corpus, settings, self.limit).has_optional:
            reason = f"The limit has no room for the model's {optional[0].replace('_', ' ')}"
        recipe = replace(
            old,
            corpus=corpus.group.digest,
            settings=settings.model_dump(),
            version=__version__,
            command="update" if is_own else "catch-up",
            keeps_calibration=store.facts.is_recalibrated,
            asked_limit=self.asked_limit,
            limit=self.limit.n_bytes,
            updated_from=None if reason else store.group.checksum,
            erases=erases,
        )
        folder, budget = claim_folder(corpus, self.model, recipe, overwrite=True)
        if reason:
            self.progress.note(f"{reason}, so it is trained in full.")
            train_model(corpus, budget, folder, self.scratch, self.n_threads, self.progress)
        else:
            update_model(corpus, store, budget, folder, self.scratch, self.n_threads, self.progress)
        store.close()
        folder.draft.activate()

    def summary_of(self, changes: CorpusChanges, has_changed: bool) -> UpdateSummary:
        with closing(ModelStore(self.model)) as model:
            drift, last_update = model.facts.drift, model.facts.last_update
        found = {name: (change.count, change.examples) for name in TITLES if (change := getattr(changes, name))}
        summary = UpdateSummary(has_changed, changes.n_documents, found, needs_training=drift.calls_for_training)
        if summary.needs_training:
            judge(TrainingWorthwhile(str(self.model), drift.n_changed, drift.n_trained), self.progress)
        if self.dry_run or not has_changed:
            return summary
        counts: dict[str, Any] = last_update or {"was_trained_in_full": True}
        return replace(summary, **counts)

    def undo(self) -> UpdateSummary:
        command, stores, n_documents = undo_last(self.corpus, self.model, self.dry_run)
        return UpdateSummary(True, n_documents, {}, undone=command, undone_in=tuple(map(str, stores)))
