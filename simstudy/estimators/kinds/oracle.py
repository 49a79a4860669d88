import numpy as np

from simstudy.designs.sample import Sample
from simstudy.errors import InputError
from simstudy.estimators.penalties import Penalty, Unpenalized
from simstudy.estimators.regression import Regression
from simstudy.estimators.setting import Setting


class Oracle(Regression):
    """Least squares on the true support."""

    kind = "oracle"

    def check(self, setting: Setting) -> None:
        super().check(setting)
        s = setting.design.theta.nonzero if setting.design else 0
        if s + self.intercept > setting.n:
            raise InputError(
                f"the true support has {s} columns, too many for {setting.n} rows; "
                "leave such cells out with `skip`"
            )

    def penalty(self, sample: Sample) -> Penalty:
        return Unpenalized(self.problem(sample), weights=np.where(sample.truth != 0, 1.0, np.inf))
