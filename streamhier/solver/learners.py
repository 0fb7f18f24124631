"""The learner that the settings name. It is imported on demand, so only its kernels need compiling."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from streamhier.config import Settings

if TYPE_CHECKING:
    from streamhier.solver.problem import Learner


def learner_name(settings: Settings) -> tuple[str, str]:
    """Return the learner's module and its function there. This imports no kernel."""
    if settings.learner != "dcasvm":
        return "streamhier.solver.steps", "fit_by_steps"
    if settings.stopping == "mini-batch":
        return "streamhier.solver.minibatch", "fit_minibatches"
    return "streamhier.solver.dcasvm", "fit_dcasvm"


def learner_for(settings: Settings) -> "Learner":
    module, function = learner_name(settings)
    return cast("Learner", getattr(import_module(module), function))
