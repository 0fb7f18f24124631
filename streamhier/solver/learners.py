"""The learner that the settings name."""

from streamhier.config import Settings
from streamhier.solver.dcasvm import fit_dcasvm
from streamhier.solver.problem import Learner


def learner_for(settings: Settings) -> Learner:
    return fit_dcasvm
