"""What the engine asks of any estimator."""

import numpy as np

from simstudy.components import Component
from simstudy.designs.sample import Sample
from simstudy.estimators.penalties import Penalty
from simstudy.estimators.problem import Problem
from simstudy.estimators.setting import Setting
from simstudy.solvers.arrays import Floats

# Variables of the cube, each with a replicate on its first axis.
Values = dict[str, np.ndarray]


class Estimator(Component):
    family = "estimator"
    home = "simstudy.estimators.kinds"
    own = "simstudy.estimators.own:OwnEstimator"

    @property
    def variables(self) -> tuple[str, ...]:
        """What `fit` returns besides `status`."""
        return "estimate", "intercept", "tuning", "kkt"

    def check(self, setting: Setting) -> None:
        """Raise InputError, with the cure, if the estimator does not apply."""

    def cost_note(self, setting: Setting) -> str:
        """Why this estimator makes the cost grow with n, if it does."""
        return ""

    def footprint(self, setting: Setting) -> int:
        """About how many numbers one replicate takes; it sets the size of a block."""
        return 4 * setting.p + 16

    def fit(self, sample: Sample) -> Values:
        raise NotImplementedError

    def unforeseen(self, values: Values) -> dict[str, bool]:
        """What `fit` returned that it was not known to, and whether each is by coefficient."""
        return {}

    def as_pilot(self, sample: Sample, problem: Problem) -> tuple[Floats, Penalty]:
        """The estimate on the problem's scale, and a penalty that knows how the fits went."""
        raise NotImplementedError
