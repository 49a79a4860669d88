from simstudy.designs.sample import Sample
from simstudy.estimators.penalties import Penalty, Threshold
from simstudy.estimators.regression import Penalized
from simstudy.estimators.setting import Setting


class Hard(Penalized):
    """Least squares, with t_j set to 0 when |t_j| <= mu sqrt(inv(X'X/n)_jj)."""

    kind = "hard"

    def check_fit(self, setting: Setting) -> None:
        cure = "use `mcp` with `a: 1`, or leave such cells out with `skip: p >= n`"
        setting.require_tall(self.intercept, "thresholding least squares", cure)

    def penalty(self, sample: Sample) -> Penalty:
        return Threshold(self.problem(sample))
