from simstudy.designs.sample import Sample
from simstudy.estimators.penalties import Penalty, Unpenalized
from simstudy.estimators.regression import Regression
from simstudy.estimators.setting import Setting


class Ols(Regression):
    """Least squares on all columns."""

    kind = "ols"

    def check(self, setting: Setting) -> None:
        super().check(setting)
        cure = "use `ridge`, or leave such cells out with `skip: p >= n`"
        setting.require_tall(self.intercept, "least squares", cure)

    def penalty(self, sample: Sample) -> Penalty:
        return Unpenalized(self.problem(sample))
