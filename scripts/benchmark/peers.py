"""Each peer as a careful user would run it: a plain loop over its cheapest entry point.

They use their default tolerances and one thread. The time includes drawing the data, but not
what a user would compute once, such as a fixed X or the pilot's pseudo-inverse.
"""

import shutil
import subprocess
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from workloads import Workload

# From X, y and a falling grid of the lasso's lambda to a row of coefficients for each.
PathSolver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], object]


def _scikit_learn(x: np.ndarray, y: np.ndarray, grid: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import lasso_path

    gram, xy = (x.T @ x, y @ x) if len(grid) > 1 and len(x) > x.shape[1] else (False, None)
    path = lasso_path(
        np.asfortranarray(x), y, alphas=grid, precompute=gram, Xy=xy, check_input=False
    )
    return path[1].T


def _pycasso(penalty: str, x: np.ndarray, y: np.ndarray, grid: np.ndarray) -> np.ndarray:
    import pycasso

    solver = pycasso.Solver(
        x, y, grid, penalty=penalty, gamma=3.7, useintercept=False, standardize=False
    )
    solver.train()
    return solver.coef()["beta"]


def _lars_cv(work: Workload, x: np.ndarray, y: np.ndarray) -> object:
    from sklearn.linear_model import LassoLarsCV

    return LassoLarsCV(fit_intercept=False, cv=work.folds).fit(x, y).coef_


def _cross_validated(work: Workload, path: PathSolver, x: np.ndarray, y: np.ndarray) -> object:
    grid = abs(y @ x).max() / work.n * _ratios(work.min_ratio)
    errors = np.zeros(len(grid))
    for test in np.split(np.arange(work.n), work.folds):
        fits = path(np.delete(x, test, axis=0), np.delete(y, test), grid)
        errors[: len(fits)] += np.square(y[test] - fits @ x[test].T).sum(axis=1)
        errors[len(fits) :] = np.inf
    return path(x, y, grid[: errors.argmin() + 1])[-1]


@cache
def _ratios(end: float) -> np.ndarray:
    return np.geomspace(1, end, 100)


def _fixed(work: Workload, path: PathSolver, x: np.ndarray, y: np.ndarray) -> object:
    return path(x, y, np.array([work.n ** (-2 / 3)]))[0]


def _loop(work: Workload, fit: Fit, seconds: float) -> float:
    rng, theta, n, p = np.random.default_rng(0), np.array(work.theta), work.n, len(work.theta)
    upper = np.linalg.cholesky(work.omega).T
    fixed = np.asfortranarray(np.tile(upper, (n // p, 1)) * np.sqrt(p))
    pilot = np.linalg.pinv(fixed) if work.x == "exact_gram" else None

    def replicate() -> None:
        x = fixed if pilot is not None else rng.standard_normal((n, p)) @ upper
        y = x @ theta + work.sigma * rng.standard_normal(n)
        # Peers keep the full data's adaptive weights in every fold, which saves them time.
        fit(x if pilot is None else x * abs(pilot @ y), y)

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        replicate()
        started, count = time.process_time(), 0
        while count < 5 or time.process_time() - started < seconds:
            replicate()
            count += 1
    return (time.process_time() - started) / count


def _glmnet(work: Workload, seconds: float) -> float:
    numbers = [seconds, work.n, work.sigma, work.folds, work.min_ratio, *work.theta]
    command = ["Rscript", str(Path(__file__).with_name("glmnet.R")), work.x, *map(str, numbers)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


@cache
def _has_glmnet() -> bool:
    probe = ["Rscript", "-e", "library(glmnet)"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode
    )


def time_peers(work: Workload, seconds: float) -> dict[str, float]:
    """CPU seconds per replicate for each installed peer that can run this workload."""
    tune, scad = _cross_validated if work.folds else _fixed, work.kind == "scad"
    fits: dict[str, Fit] = {}
    if find_spec("sklearn") and not scad:
        fits["scikit-learn"] = partial(tune, work, _scikit_learn)
        if work.folds:
            fits["LassoLarsCV"] = partial(_lars_cv, work)
    if find_spec("pycasso"):
        fits["pycasso"] = partial(tune, work, partial(_pycasso, "scad" if scad else "l1"))
    times = {name: _loop(work, fit, seconds) for name, fit in fits.items()}
    return times | ({"glmnet": _glmnet(work, seconds)} if not scad and _has_glmnet() else {})
