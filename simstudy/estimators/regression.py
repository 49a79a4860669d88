"""Estimators of a linear model that are defined by a penalty."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from simstudy import status
from simstudy.components import Count, to_number
from simstudy.designs.sample import Sample
from simstudy.errors import InputError, under
from simstudy.estimators.estimator import Estimator, Values
from simstudy.estimators.penalties import Penalty, levels_at, power
from simstudy.estimators.problem import Problem
from simstudy.estimators.setting import Setting
from simstudy.estimators.tuning import CrossValidation, Rule
from simstudy.expressions import is_name
from simstudy.own.calls import messages
from simstudy.own.component import own_parts
from simstudy.solvers.arrays import Floats


def kkt_tolerance(n: int) -> float:
    """Shrinks like a standard error, so that solver error never passes for bias."""
    return max(1e-8 / math.sqrt(n), 1e-13)


class Solution(NamedTuple):
    coef: Floats  # on the problem's scale
    penalty: Penalty
    levels: Floats
    values: Values  # further variables of the cube


class Regression(Estimator):
    intercept: bool = False
    standardize: bool = False

    def check(self, setting: Setting) -> None:
        setting.require_regression(self.kind)
        if self.intercept and setting.design and setting.design.location:
            raise InputError(
                "the location model's only predictor is the constant; remove `intercept`",
                "intercept",
            )

    @property
    def shifts(self) -> bool:
        """Whether X may be moved to its centre. A user's pilot must see the data as they are."""
        return self.intercept and not own_parts(self)

    def problem(self, sample: Sample) -> Problem:
        return Problem.of(sample, self.intercept, self.standardize)

    def penalty(self, sample: Sample) -> Penalty:
        raise NotImplementedError

    def solve(self, sample: Sample) -> Solution:
        penalty, levels = self.penalty(sample), np.zeros(1)
        return Solution(penalty.solve(levels), penalty, levels, {"tuning": np.full(1, np.nan)})

    def fit(self, sample: Sample) -> Values:
        sample, centre = sample.centred() if self.shifts else (sample, None)
        coef, penalty, levels, values = self.solve(sample)
        estimate, intercept = penalty.problem.restore(coef)
        if centre is not None:
            intercept += ((sample.origin - estimate) * centre).sum(axis=1)
        kkt = penalty.kkt(coef, levels)
        exact = penalty.converged & (kkt <= kkt_tolerance(sample.n))
        codes = np.where(exact, np.uint8(status.OK), np.uint8(status.NOT_CONVERGED))
        # The intercept sums over all coefficients, and the scale over all data.
        codes[~np.isfinite(intercept + penalty.problem.scale)] = status.FAILED
        if penalty.failures:
            codes[list(penalty.failures)] = status.FAILED
            values["message"] = messages(sample.count, penalty.failures)
        return {"estimate": estimate, "intercept": intercept, "kkt": kkt, "status": codes} | values

    def as_pilot(self, sample: Sample, problem: Problem) -> tuple[Floats, Penalty]:
        return self.solve(sample)[:2]


def read_mu(written: Any, info: ValidationInfo) -> float | Rule:
    names = info.context or {}
    named = isinstance(written, str) and is_name(written) and written not in names
    if isinstance(written, Mapping | Rule) or (named and written in Rule.kinds()):
        return Rule.model_validate(written, context=names)
    if isinstance(written, list):
        raise InputError("give one value; for several, make an axis (grid.mu) and write `mu: mu`")
    try:
        mu = to_number(written, names)
    except InputError as error:
        rules = f". Tuning rules: {', '.join(Rule.kinds())}" if named else ""
        raise InputError(error.problem + rules) from None
    if not 0 <= mu < math.inf:
        raise InputError(f"mu must be finite and at least 0, not {mu:g}")
    return mu


class Penalized(Regression):
    """`mu` is a number or a tuning rule."""

    mu: Annotated[float | Rule, PlainValidator(read_mu)]

    @property
    def variables(self) -> tuple[str, ...]:
        return super().variables + (("at_grid_end",) if isinstance(self.mu, Rule) else ())

    def check(self, setting: Setting) -> None:
        super().check(setting)
        self.check_fit(setting)
        if isinstance(self.mu, Rule):
            with under("mu"):
                smallest = self.mu.check(setting)
            if smallest.n != setting.n:
                self.check_fit(smallest)

    def check_fit(self, setting: Setting) -> None:
        """As `check`, for the full data and for the smallest training fold."""

    def cost_note(self, setting: Setting) -> str:
        by_rows = isinstance(self.mu, CrossValidation) and setting.reads_rows(self.mu.folds)
        return "only 2, 5 or 10 folds, not nested, can be drawn without their rows" * by_rows

    def footprint(self, setting: Setting) -> int:
        tuning = self.mu.footprint(setting) if isinstance(self.mu, Rule) else 0
        return super().footprint(setting) + tuning

    def solve(self, sample: Sample) -> Solution:
        penalty = self.penalty(sample)
        if not isinstance(self.mu, Rule):
            mu = np.array([self.mu])
            levels = power(mu, penalty.exponent)
            return Solution(penalty.solve(levels), penalty, levels, {"tuning": mu})
        grids = self.mu.levels(sample, penalty)
        chosen = self.mu.choose(sample, penalty, grids, self.penalty)
        levels = levels_at(grids, chosen)
        listed = self.mu.grid
        values = {
            "tuning": np.array(listed)[chosen] if listed else power(levels, 1 / penalty.exponent),
            "at_grid_end": (chosen == grids.shape[1] - 1).astype(float),
        }
        return Solution(penalty.on_path(grids, chosen), penalty, levels, values)


class Iterative(Penalized):
    """`max_iter` limits the knots of a path, or the sweeps of descent at one mu."""

    max_iter: Count | None = None
