"""One fit on one data set."""

from dataclasses import dataclass
from typing import Any

from simstudy.designs.given import Given, checked
from simstudy.estimators.estimator import Estimator
from simstudy.estimators.setting import Setting
from simstudy.scope import Scope
from simstudy.solvers.arrays import Floats
from simstudy.study.text import plain


@dataclass(frozen=True)
class Fit:
    estimate: Floats
    intercept: float
    tuning: float
    kkt: float
    status: int
    message: str = ""  # why your own function failed


def fit(
    X: Any,
    y: Any,
    kind: Any,
    *,
    truth: Any = None,
    cov: Any = None,
    sigma: float | None = None,
    validation: tuple[Any, Any] | None = None,
    **options: Any,
) -> Fit:
    """Fit an estimator, with the options and the kernels that a study uses.

    `oracle` and the rule `best` need `truth`; `best` measures model error with `cov`, by default
    X'X/n. The rule `validation` needs `validation=(X, y)`. Expressions may use n and p,
    and `sigma` if that is given. `kind` may be a function of your own.
    """
    x = checked(X, "X", (None, None))
    names = Scope({"n": x.shape[0], "p": x.shape[1]} | ({} if sigma is None else {"sigma": sigma}))
    estimator = Estimator.resolve(plain({"kind": kind, **options}, names.outside), names)
    sample = Given(x, y, getattr(estimator, "shifts", False), truth, cov, validation)
    sample.known_sigma = sigma
    estimator.check(Setting(sample.n, sample.p))
    values = {name: array[0] for name, array in estimator.fit(sample).items()}
    return Fit(
        values["estimate"],
        sample.intercept(values["intercept"], values["estimate"]),
        float(values["tuning"]),
        float(values["kkt"]),
        int(values["status"]),
        values.get("message", ""),
    )
