"""Tuning rules: each chooses a point on a grid of levels, for every replicate."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from simstudy import solvers
from simstudy.components import Component, Count, Fraction, NonNegative, to_integer
from simstudy.designs.sample import Folds, Sample, fold_labels
from simstudy.errors import InputError, under
from simstudy.estimators.held_out import scored
from simstudy.estimators.penalties import Penalty, power
from simstudy.estimators.setting import Setting
from simstudy.solvers.arrays import Floats, Ints

POINTS = 100
MAX_POINTS = 10_000
# With p < n a default grid ends this many standard errors from least squares.
CLOSE = 0.01
# Criteria within this share of the best are tied, and the largest mu wins.
TIE = 1e-10

# The estimator's penalty on a sample, with everything that depends on the data made afresh.
Penalize = Callable[[Sample], Penalty]


class Rule(Component):
    family = "tuning rule"
    grid: Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_POINTS)] | None = (
        None
    )
    min_ratio: Fraction | None = None

    @model_validator(mode="after")
    def _falling(self) -> Self:
        if self.grid is None:
            return self
        if self.min_ratio is not None:
            raise InputError("give `grid` or `min_ratio`, not both", "min_ratio")
        return self.model_copy(update={"grid": tuple(sorted(set(self.grid), reverse=True))})

    @property
    def points(self) -> int:
        return len(self.grid) if self.grid else POINTS

    def check(self, setting: Setting) -> Setting:
        """Raise InputError if the rule cannot work. Returns the smallest setting that it fits."""
        return setting

    def footprint(self, setting: Setting) -> int:
        return self.points * (setting.p + 4)

    def levels(self, sample: Sample, penalty: Penalty) -> Floats:
        """Each replicate's grid, or one grid for all."""
        if self.grid:
            return power(np.array([self.grid]), penalty.exponent)
        first, grids = penalty.first_level(), np.empty((sample.count, POINTS))
        if self.min_ratio or penalty.problem.residual_df < 1:
            ratios = np.array([self.min_ratio or penalty.wide_ratio])
        else:
            last = _near_least_squares(sample, penalty)
            ratios = np.clip(last / np.where(first > 0, first, 1), 1e-20**penalty.exponent, 0.1)
        solvers.scores.geometric(first, ratios, grids)
        return grids

    def criteria(self, sample: Sample, penalty: Penalty, grids: Floats) -> Floats:
        """What the rule minimises, by replicate and point."""
        raise NotImplementedError

    def choose(self, sample: Sample, penalty: Penalty, grids: Floats, penalize: Penalize) -> Ints:
        criteria = self.criteria(sample, penalty, grids)[:, : grids.shape[1]]
        return _first_within(criteria, self.tie(sample))

    def tie(self, sample: Sample) -> float:
        """A shift of one standard error changes a criterion by about 1/n, and must be no tie."""
        return min(TIE, 1e-4 / sample.n)


def _first_within(criteria: Floats, tie: float, allowance: Floats | None = None) -> Ints:
    chosen = np.empty(len(criteria), np.int64)
    allowance = np.zeros(1) if allowance is None else allowance
    solvers.scores.first_within(np.ascontiguousarray(criteria), tie, allowance, chosen)
    return chosen


def _near_least_squares(sample: Sample, penalty: Penalty) -> Floats:
    """The level at which no coefficient is more than CLOSE standard errors from least squares."""
    problem = penalty.problem
    coef, variance, _ = problem.least_squares(variances=True)
    noise = problem.residual_squares(coef, sample) / problem.residual_df
    allowed = CLOSE * np.sqrt(variance * (noise / problem.n)[:, None])
    # A coefficient that is within the allowance of 0 can pull no further than that.
    pull = np.where(abs(coef) > allowed, penalty.pull(coef), 0)
    shift = abs(problem.least_squares(c=pull).coef)
    return np.divide(allowed, shift, out=np.full(shift.shape, np.inf), where=shift > 0).min(axis=1)


def _folds(written: Any, info: ValidationInfo) -> Folds:
    if isinstance(written, list | tuple | np.ndarray):
        if np.ndim(written) != 1 or len(set(written)) < 2:
            raise InputError("give one label for each row, with at least two different labels")
        return tuple(fold_labels(len(written), tuple(written)).tolist())
    count = to_integer(written, info.context or {})
    if count < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {count}")
    return count


class CrossValidation(Rule):
    """Least error on held-out `folds`; `rule: 1se` takes the largest mu within one error of it."""

    kind = "cv"
    folds: Annotated[Folds, PlainValidator(_folds)] = 10
    rule: Literal["min", "1se"] = "min"

    def check(self, setting: Setting) -> Setting:
        n = setting.n
        if isinstance(self.folds, int):
            if self.folds > n:
                raise InputError(
                    f"{self.folds} folds are more than the {n} rows; use fewer", "folds"
                )
            largest = -(-n // self.folds)
        elif len(self.folds) != n:
            raise InputError(f"give a label for each of {n} rows, not {len(self.folds)}", "folds")
        else:
            largest = int(np.bincount(self.folds).max())
        if setting.reads_rows(self.folds):
            with under("folds"):
                setting.require_rows("a split into other than 2, 5 or 10 folds")
        return setting.training(n - largest)

    def footprint(self, setting: Setting) -> int:
        return super().footprint(setting) + setting.split_footprint(self.folds)

    def choose(self, sample: Sample, penalty: Penalty, grids: Floats, penalize: Penalize) -> Ints:
        total, fold_means = np.zeros(()), []
        count = self.folds if isinstance(self.folds, int) else max(self.folds) + 1
        folds = ((penalize(training), test) for training, test in sample.split(self.folds))
        for fold, test, squares in scored(folds, count, penalty, grids):
            penalty.absorb(fold)
            total = total + squares
            if self.rule == "1se":
                fold_means.append(squares / test.n)
        errors = total[:, : grids.shape[1]] / sample.n
        best = _first_within(errors, self.tie(sample))
        if self.rule == "min":
            return best
        at_best = np.stack([each[np.arange(sample.count), best] for each in fold_means], axis=1)
        return _first_within(
            errors, self.tie(sample), at_best.std(axis=1, ddof=1) / math.sqrt(len(fold_means))
        )


class Information(Rule):
    """A criterion of the residual sum of squares and the degrees of freedom."""

    def score(self, mean_square: Floats, df: Floats, n: int) -> Floats:
        raise NotImplementedError

    def criteria(self, sample: Sample, penalty: Penalty, grids: Floats) -> Floats:
        problem, n, points = penalty.problem, sample.n, grids.shape[1]
        paths = penalty.paths(grids)
        df = penalty.degrees_of_freedom(paths, grids)[:, :points]
        # A perfect fit leaves only rounding, which must not decide the choice.
        floor = (1e-13 * problem.scale[:, None]) ** 2 + 1e-300
        mean_square = np.maximum(penalty.squared_errors(paths, sample)[:, :points] / n, floor)
        with np.errstate(divide="ignore"):
            scores = self.score(mean_square, df + problem.intercept, n)
        return np.where(df > n / 2, np.inf, scores) if problem.residual_df < 1 else scores


class Aic(Information):
    """Least n log(RSS/n) + 2 df."""

    kind = "aic"

    def price(self, n: int) -> float:
        return 2.0

    def score(self, mean_square: Floats, df: Floats, n: int) -> Floats:
        # exp(criterion / n): ties are then judged alike on every scale of y.
        return mean_square * np.exp(self.price(n) / n * df)


class Bic(Aic):
    """Least n log(RSS/n) + log(n) df."""

    kind = "bic"

    def price(self, n: int) -> float:
        return math.log(n)


class Gcv(Information):
    """Least RSS / (1 - df/n)^2."""

    kind = "gcv"

    def score(self, mean_square: Floats, df: Floats, n: int) -> Floats:
        return mean_square / np.square(1 - df / n)


class Validation(Rule):
    """Least error on a fresh sample of `n` rows, by default as many as the design has."""

    kind = "validation"
    n: Count | None = None

    def check(self, setting: Setting) -> Setting:
        with under("n"):
            setting.require_sample(self.n)
        return setting

    def footprint(self, setting: Setting) -> int:
        return super().footprint(setting) + setting.sample_footprint(self.n)

    def criteria(self, sample: Sample, penalty: Penalty, grids: Floats) -> Floats:
        fresh = sample.validation(self.n)
        penalty.failures |= fresh.failures
        return penalty.squared_errors(penalty.paths(grids), fresh)


class Best(Rule):
    """Least true model error: a benchmark that no real rule can beat."""

    kind = "best"

    def tie(self, sample: Sample) -> float:
        return TIE

    def criteria(self, sample: Sample, penalty: Penalty, grids: Floats) -> Floats:
        return sample.model_errors(penalty.paths(grids) * penalty.problem.factor[..., None])
