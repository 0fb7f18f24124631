"""Validated, frozen settings: flags over a config file over a preset. `configs/default.toml` explains each one."""

import difflib
import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from streamhier.errors import InputError, SettingsError

# A wheel has the presets inside the package, and a checkout has them beside it.
PRESETS = next(folder / "configs" for folder in Path(__file__).parents[:2] if (folder / "configs").is_dir())
MAX_CONFIG_BYTES = 1 << 20
DUAL = "loss", "epsilon", "max_passes", "stopping"
STEPPING = "steps_per_document", "min_steps", "sampling"
# Each learner's name, with its module in `solver/` and those of these settings that it reads.
LEARNERS = {
    "dcasvm": ("dcasvm", DUAL),
    "pegasos": ("steps", STEPPING),
    "sgd-svm": ("steps", STEPPING),
    "pa": ("steps", STEPPING),
    "romma": ("steps", STEPPING),
    "logreg": ("steps", STEPPING),
}

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Everything that decides a model, besides its corpus and the memory limit.

    Presets give every value. A default here is what training did before the setting existed, for older models.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: str
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    holdout: Annotated[float, Field(ge=0, lt=1)]

    weighting: Literal["auto", "tfidf", "unit", "none"]  # a model records what "auto" came to
    idf_smoothing: Annotated[float, Field(ge=1, le=10**6)] = 1.0
    idf_power: Annotated[float, Field(ge=0, le=4)] = 1.0
    bias: Positive

    graph: Literal["given", "reshaped"]
    learned_trees: Annotated[int, Field(ge=0, le=16)]
    max_children: Annotated[int, Field(ge=16, le=4096)]

    learner: str
    loss: Literal["hinge", "squared-hinge"]
    c: Positive
    epsilon: Positive
    max_passes: Annotated[int, Field(ge=1, le=10**9)]
    min_weight: Annotated[float, Field(ge=0)]
    stopping: Literal["all-rows", "mini-batch"]
    cascade: bool

    steps_per_document: Annotated[int, Field(ge=1, le=10**6)]
    min_steps: Annotated[int, Field(ge=0, le=10**12)]
    sampling: Literal["uniform", "balanced"]

    centroids: bool
    names: bool = False
    neighbours: bool = False
    relatives: bool = False
    word_vectors: bool = False

    rule: Literal["calibrated", "lshtc3", "lshtc4"]
    folds: Annotated[int, Field(ge=3, le=10)] = 10
    alpha: Positive
    beta: float
    beam: Annotated[int, Field(ge=1, le=10_000)]
    leaf_edge: bool
    optimize: Literal["micro-f1", "macro-f1", "example-f1", "psp"]
    threshold: Share
    mean_labels: Annotated[float, Field(ge=1)]

    @field_validator("learner")
    @classmethod
    def check_learner(cls, name: str) -> str:
        if name not in LEARNERS:
            raise ValueError(f"choose from {', '.join(LEARNERS)}")
        return name

    def n_steps(self, n_documents: int) -> int:
        """The steps that a step-counted learner takes on a node with this many documents."""
        return max(self.min_steps, self.steps_per_document * n_documents)

    def unread(self) -> dict[str, str]:
        """Return each setting that is never read under the others, with the one that rules it out."""
        groups = (
            ([name for name in DUAL + STEPPING if name not in LEARNERS[self.learner][1]], "learner", False),
            (("idf_smoothing", "idf_power"), "weighting", self.weighting in ("auto", "tfidf")),
            (("max_children",), "graph", self.graph == "reshaped" or self.learned_trees > 0),
            (
                ("names", "centroids", "neighbours", "relatives", "word_vectors", "folds", "optimize"),
                "rule",
                self.rule == "calibrated",
            ),
            (("alpha", "threshold"), "rule", self.rule != "lshtc3"),
            (("beta",), "rule", self.rule == "lshtc4"),
            (("mean_labels",), "rule", self.rule == "lshtc3"),
        )
        return {name: cause for names, cause, is_read in groups if not is_read for name in names}


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A config file's settings. Letter case makes no difference, nor does `-` for `_` in a name."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise InputError.at(path, None, "a config file may have 1 MiB at most")
        table = tomllib.loads(text)
    except OSError as error:
        raise InputError.at(path, None, f"cannot read the config file: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError.at(path, None, f"this is not TOML in UTF-8: {error}") from None
    return normalised(table)


def normalised(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name.lower().replace("-", "_"): value.strip().lower().replace("_", "-") if isinstance(value, str) else value
        for name, value in table.items()
        if value is not None
    }


def resolve_settings(preset: str | None = None, config: str | os.PathLike[str] | None = None, **flags: Any) -> Settings:
    """Lay the flags that are not None over the config file, and that over the preset."""
    from_file, from_flags = {} if config is None else read_toml(config), normalised(flags | {"preset": preset})
    name = (from_file | from_flags).get("preset", "default")
    if name not in preset_names():
        raise SettingsError(f"there is no preset {name!r}. Choose from {', '.join(preset_names())}")
    try:
        settings = Settings(**preset_table(name) | from_file | from_flags)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        origin = "" if key in from_flags else f"{config}: "
        if first["type"] != "extra_forbidden":
            raise SettingsError(
                f"{origin}{key} cannot be {first['input']!r}: {first['msg'].lower().removeprefix('value error, ')}"
            ) from None
        close = difflib.get_close_matches(key, Settings.model_fields, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(Settings.model_fields)}"
        raise SettingsError(f"{origin}there is no setting {key!r}. {hint}") from None
    check_read(settings, from_flags, "", is_copy=2 * len(from_flags) > len(Settings.model_fields))
    check_read(settings, from_file.keys() - from_flags.keys(), f"{config}: ", is_copy=True)
    return settings


def preset_table(name: str) -> dict[str, Any]:
    return {"preset": name} | read_toml(PRESETS / "default.toml") | read_toml(PRESETS / f"{name}.toml")


def check_read(settings: Settings, given: Collection[str], origin: str, is_copy: bool) -> None:
    """Refuse a given setting that would do nothing. Switching evidence off is no such setting.

    A config file or a whole table of settings may be a copy of a preset's, with the values that the preset leaves idle.
    """
    for name, cause in settings.unread().items():
        if name not in given or (value := getattr(settings, name)) is False:
            continue
        presets = [Settings(**preset_table(preset)) for preset in preset_names()] if is_copy else []
        if not any(
            getattr(one, name) == value and (name in one.unread() or one.preset == "default") for one in presets
        ):
            raise SettingsError(
                f"{origin}{name} does nothing with {cause} = {getattr(settings, cause)}. Leave it out, or change that"
            )
