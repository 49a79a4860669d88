"""What the engine asks of any interval."""

import numpy as np

from simstudy import status
from simstudy.components import Component, Fraction
from simstudy.designs.sample import Sample
from simstudy.estimators.estimator import Estimator, Values
from simstudy.estimators.setting import Setting
from simstudy.solvers.arrays import Flags, Floats


class Interval(Component):
    family = "interval"
    home = "simstudy.intervals.kinds"
    level: Fraction = 0.95

    @property
    def variables(self) -> tuple[str, ...]:
        """What `around` returns besides `interval_status`."""
        return "se", "lower", "upper"

    def check(self, setting: Setting, estimator: Estimator) -> None:
        """Raise InputError, with the cure, if the interval does not apply."""

    def around(self, estimate: Floats, estimator: Estimator, sample: Sample) -> Values:
        raise NotImplementedError


def centred(
    estimate: Floats,
    half_length: Floats | float,
    se: Floats | float = np.nan,
    applies: Flags | bool = True,
) -> Values:
    """The variables of the interval estimate +- half_length."""
    codes = np.where(applies, np.uint8(status.OK), np.uint8(status.NOT_APPLICABLE))
    return {
        "se": np.broadcast_to(se, estimate.shape),
        "lower": estimate - half_length,
        "upper": estimate + half_length,
        "interval_status": np.broadcast_to(codes, len(estimate)),
    }
