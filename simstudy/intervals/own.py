"""An interval of the user's own: a function of the data and the estimate."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from simstudy import status
from simstudy.designs.given import Given, checked
from simstudy.designs.sample import Sample
from simstudy.estimators import own_calls
from simstudy.estimators.estimator import Estimator, Values
from simstudy.estimators.own_results import INTERVAL, Results
from simstudy.estimators.setting import Setting
from simstudy.intervals.interval import Interval, reported
from simstudy.own.calls import Rejected, messages
from simstudy.own.component import Own
from simstudy.solvers.arrays import Floats


class OwnInterval(Own, Interval):
    kind = "function"
    listed = False
    offers = ("estimate", "level", "refit", "rng", "truth", "sigma", "folds", "validation")

    @classmethod
    def _own_keys(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        return "timeout", "level"

    @property
    def variables(self) -> tuple[str, ...]:
        return *super().variables, "interval_message"

    def check(self, setting: Setting, estimator: Estimator) -> None:
        setting.require_rows("your own function")
        if self.code.live:
            self.check_signature(setting.parts, setting.named)

    def footprint(self, setting: Setting) -> int:
        return setting.rows_footprint()

    def around(self, estimate: Floats, estimator: Estimator, sample: Sample) -> Values:
        results, call = Results(sample), own_calls.bound(self, sample, "interval")
        wanted = self.wanted(
            {
                "estimate": lambda b: estimate[b].reshape(sample.truth_shape).copy(),
                "level": lambda _: self.level,
                "refit": lambda b: partial(_refit, estimator, sample, b),
            }
        )

        def one(b: int) -> None:
            found = call(b, **{name: each(b) for name, each in wanted.items()})
            if not isinstance(found, Mapping) and isinstance(found, Collection) and len(found) == 2:
                found = dict(zip(("lower", "upper"), found, strict=True))
            if not isinstance(found, Mapping) or not found or found.keys() - set(INTERVAL):
                raise Rejected("return (lower, upper), or a mapping with se, lower or upper")
            results.add(b, {"estimate": estimate[b], **found})

        unfitted = np.flatnonzero(np.isnan(estimate[:, 0])).tolist()
        failures = own_calls.caller(self, sample, "interval").each(one, unfitted)
        values = reported(estimate, results.values, self.level)
        values["interval_status"][list(failures)] = status.FAILED
        return values | {"interval_message": messages(sample.count, failures)}


def _refit(estimator: Estimator, sample: Sample, b: int, x: Any, y: Any) -> Floats:
    """The estimator on other data, as a bootstrap needs."""
    truth = sample.truth[b % len(sample.truth)]
    other = Given(
        checked(x, "X", (None, sample.p)), y, getattr(estimator, "intercept", False), truth
    )
    other.seed, other.first = sample.seed, sample.first + b
    values = estimator.fit(other)
    if values["status"][0] == status.FAILED:
        raise Rejected(f"a refit failed: {values.get('message', ['it is not finite'])[0]}")
    return values["estimate"][0]
