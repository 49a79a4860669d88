"""One fit on one data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.designs.given import Given
from simstudy.estimators.estimator import Estimator
from simstudy.estimators.setting import Setting
from simstudy.scope import Scope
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
    x_shape = np.shape(X)
    names = Scope(dict(zip("np", x_shape, strict=False)))
    estimator = Estimator.resolve({"kind": kind, **options}, names)
    sample = Given(X, y, getattr(estimator, "intercept", False), truth, cov, validation)
    estimator.check(Setting(sample.n, sample.p))
    values = {name: array[0] for name, array in estimator.fit(sample).items()}
    return Fit(
        values["estimate"],
        sample.intercept(values["intercept"], values["estimate"]),
        float(values["tuning"]),
        float(values["kkt"]),
        int(values["status"]),
    )
