"""One fit on one data set."""

from dataclasses import dataclass
from typing import Any

from simstudy.designs.given import Given, checked
from simstudy.estimators.estimator import Estimator
from simstudy.estimators.setting import Setting
from simstudy.solvers.arrays import Floats


@dataclass(frozen=True)
class Fit:
    estimate: Floats
    intercept: float
    tuning: float
    kkt: float
    status: int


def fit(
    X: Any,
    y: Any,
    kind: str,
    *,
    truth: Any = None,
    cov: Any = None,
    validation: tuple[Any, Any] | None = None,
    **options: Any,
) -> Fit:
    """Fit an estimator, with the options and the kernels that a study uses.

    `oracle` and the rule `best` need `truth`; `best` measures model error with `cov`, by default
    X'X/n. The rule `validation` needs `validation=(X, y)`. Expressions may use n and p.
    """
    x = checked(X, "X", (None, None))
    names = {"n": x.shape[0], "p": x.shape[1]}
    estimator = Estimator.resolve({"kind": kind, **options}, names)
    sample = Given(x, y, getattr(estimator, "intercept", False), truth, cov, validation)
    estimator.check(Setting(sample.n, sample.p))
    values = {name: array[0] for name, array in estimator.fit(sample).items()}
    return Fit(
        values["estimate"],
        sample.intercept(values["intercept"], values["estimate"]),
        float(values["tuning"]),
        float(values["kkt"]),
        int(values["status"]),
    )
