from simstudy.designs.sample import Sample
from simstudy.estimators.penalties import Penalty, Quadratic
from simstudy.estimators.regression import Penalized


class Ridge(Penalized):
    """Penalty mu t^2 / 2."""

    kind = "ridge"

    def penalty(self, sample: Sample) -> Penalty:
        return Quadratic(self.problem(sample))
