"""Where an unfinished model grows, and whether what is there belongs to this run.

The folder holds the group `run` (what is being trained), the group `layout` (the forest and the plan) and
the segments under `weights`. A Zarr model is that very folder once its manifest is written. An HDF5 model,
or one that will replace a finished model, grows in a folder beside its path.
"""

from dataclasses import dataclass, fields
from typing import Any

from streamhier.config import EARLIER_MEANINGS
from streamhier.errors import StoreError
from streamhier.memory import format_size
from streamhier.store.group import GroupReader, GroupWriter
from streamhier.store.location import Location
from streamhier.store.replace import finished_store, looks_like_ours
from streamhier.store.segments import segment_name

LEASES = "run/leases"


@dataclass(frozen=True)
class Recipe:
    """All that decides a model."""

    corpus: str  # a hash of its contents
    settings: dict[str, Any]
    asked_limit: int | None  # in bytes, as the command gave it
    limit: int  # in effect when the run began; a resumed run keeps it
    version: str

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Recipe":
        return cls(**{field.name: facts[field.name] for field in fields(cls)})

    def changes_from(self, old: "Recipe") -> list[str]:
        changes = ["the corpus changed"] if self.corpus != old.corpus else []
        before = EARLIER_MEANINGS | old.settings
        for name, value in self.settings.items():
            if before.get(name) != value:
                changes.append(f"{'C' if name == 'c' else name} was {before.get(name)} and is now {value}")
        if self.asked_limit != old.asked_limit and self.limit != old.limit:
            changes.append(f"--mem-limit was {format_size(old.limit)} and is now {format_size(self.limit)}")
        return changes


def committed(location: Location, kind: str) -> GroupReader | None:
    """The group, if it was committed and is whole. Anything else will be written again."""
    try:
        group = GroupReader(location, kind)
        group.verify()
    except StoreError:
        return None
    return group


@dataclass(frozen=True)
class WorkFolder:
    model: Location
    work: Location
    recipe: Recipe
    is_resumed: bool

    @classmethod
    def claim(cls, model: Location, recipe: Recipe, overwrite: bool) -> "WorkFolder | GroupReader":
        """The folder to work in, or the finished model if this very recipe made it. Needs the writer's lock."""
        beside = model.beside(".partial")
        is_growing_here = not model.is_hdf5 and is_unfinished(model)
        finished = None if is_growing_here else finished_store(model, "model", overwrite)
        if finished and not overwrite:
            changes = recipe.changes_from(Recipe.from_facts(finished.facts["recipe"]))
            if changes:
                raise StoreError(
                    f"{model} holds a finished model, and {'; '.join(changes)}. To replace it, pass --overwrite"
                )
            remove_leftovers(model)
            return finished
        work = beside if model.is_hdf5 or (finished and not model.is_remote) else model
        begun = None if finished and work == model else committed(work.child("run"), "run")
        if begun:
            old = Recipe.from_facts(begun.facts)
            changes = recipe.changes_from(old)
            if recipe.version != old.version:
                changes.append(f"streamhier was version {old.version} and is now {recipe.version}")
            if not changes and (is_growing_here or work == beside):
                work.child(LEASES).remove()  # tasks that a dead client left on a cluster may write no more
                return cls(model, work, old, is_resumed=True)
            if not overwrite:
                raise StoreError(
                    f"cannot resume {model}: {'; '.join(changes)}. "
                    "Repeat the first command, or pass --overwrite to start again"
                )
        if work == beside and work.names() and not (looks_like_ours(work) or is_unfinished(work)):
            raise StoreError(f"{model}.partial is in the way of the unfinished model. Move it, or choose another path")
        work.remove()
        with GroupWriter(work.child("run")) as run:
            run.commit("run", vars(recipe))
        return cls(model, work, recipe, is_resumed=False)

    def clear_segments(self, first_tasks: list[int]) -> None:
        """Remove what a killed run left of these unfinished segments."""
        weights = self.work.child("weights")
        for name in set(weights.names()) & set(map(segment_name, first_tasks)):
            weights.child(name).remove()


def is_unfinished(work: Location) -> bool:
    """Whether the folder holds the beginning of a run and no finished model."""
    if work.names() != ["run"] and not work.child("run/zarr.json").exists():
        return False
    try:
        GroupReader(work)
    except StoreError:
        return True
    return False


def remove_leftovers(model: Location) -> None:
    """Drop what only an unfinished model needs."""
    if model.is_hdf5:
        if is_unfinished(model.beside(".partial")):
            model.beside(".partial").remove()
    elif model.child("run").exists():
        for name in filter(str.isdigit, model.child("weights").names()):
            model.child(f"weights/{name}/held").remove()
        model.child("layout").remove()
        model.child("run").remove()
