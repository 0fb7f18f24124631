"""The learner that the settings name. Only the default one is imported at the top, so only it is always compiled."""

from streamhier.config import Settings
from streamhier.solver.dcasvm import fit_dcasvm
from streamhier.solver.problem import Learner


def learner_for(settings: Settings) -> Learner:
    if settings.learner != "dcasvm":
        from streamhier.solver.steps import fit_by_steps

        return fit_by_steps
    if settings.stopping == "mini-batch":
        from streamhier.solver.minibatch import fit_minibatches

        return fit_minibatches
    return fit_dcasvm
