"""How a user's function gets its arguments: one replicate at a time, or inside compiled code."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from simstudy.designs.sample import Sample, fold_labels
from simstudy.estimators.own_results import Results
from simstudy.own.calls import CALLER, CALLS, REPLICATE, WATCH, Caller, Failures
from simstudy.own.component import Own

FOLDS = 10


def caller(own: Own, sample: Sample, purpose: str = "estimator") -> Caller:
    return own.caller(purpose, sample.seed, sample.first, sample.count)


def is_regressor(function: Any) -> bool:
    """A scikit-learn estimator's class, or an instance of one."""
    return hasattr(function, "fit") and hasattr(function, "get_params")


def suppliers(own: Own, sample: Sample, purpose: str) -> dict[str, Callable[[int], Any]]:
    """What the function asks for by name. Each is the function's to change."""
    offered = {
        "rng": caller(own, sample, purpose).rng,
        "truth": lambda b: sample.truth[b % len(sample.truth)].reshape(sample.truth_shape).copy(),
        "sigma": lambda _: sample.sigma,
        "folds": lambda _: fold_labels(sample.n, min(FOLDS, sample.n)),
        "validation": lambda b: sample.validation(None).parts(b),
    }
    wanted = own.wanted(offered | sample.named())
    if "validation" in wanted:  # a design of the user's must not be called from inside this call
        sample.validation(None)
    return wanted


def bound(own: Own, sample: Sample, purpose: str = "estimator") -> Callable[..., Any]:
    """call(b, **more) calls the function on replicate b."""
    function, options, parts = own.code.load(), own.keywords(), sample.parts
    if is_regressor(function):
        rng = caller(own, sample).rng
        return lambda b: _fitted(function, own.keywords(), rng(b), *parts(b))
    wanted = suppliers(own, sample, purpose)
    if any(isinstance(each, list | dict) for each in options.values()):
        wanted |= {key: lambda _, key=key: own.keywords()[key] for key in options}
    if not wanted:
        return lambda b, **more: function(*parts(b), **options, **more)
    return lambda b, **more: function(
        *parts(b), **options | {key: each(b) for key, each in wanted.items()} | more
    )


def _fitted(regressor: Any, options: dict[str, Any], rng: Any, *data: Any) -> dict[str, Any]:
    from sklearn.base import clone

    model = regressor(**options) if isinstance(regressor, type) else clone(regressor)
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=int(rng.integers(2**32)))
    model.fit(*data)
    found = {"intercept": getattr(model, "intercept_", 0), "tuning": getattr(model, "alpha_", None)}
    return {"estimate": model.coef_} | found


def compiled(own: Own, sample: Sample, results: Results, skip: Failures) -> Failures:
    """Run a Numba function of X, y and plain numbers over a block, without Python in between.

    Replicates that this leaves out of `results.done`, such as those that raise, go through Python.
    """
    function, options = own.code.load(), own.keywords()
    if not hasattr(function, "py_func") or not sample.is_regression:
        return {}
    from numba.core.errors import NumbaError

    asked = suppliers(own, sample, "estimator")
    if asked.keys() - {"sigma", "truth"} or ("truth" in asked and len(sample.truth) > 1):
        return {}
    given = options | {key: each(0) for key, each in asked.items()}
    rest = tuple(given.get(k, each.default) for k, each in list(own.parameters.items())[2:])
    if not all(isinstance(each, int | float | str | np.ndarray) for each in rest):
        return {}
    calls = caller(own, sample)
    mark, doomed = calls.begin()
    pending = np.ones(sample.count, bool)
    pending[[*skip, *doomed]] = False
    seeds = np.empty(0, np.int64)
    if "random" in function.py_func.__code__.co_names or _calls_compiled(function):
        seeds = np.array([calls.entropy(b) % 2**32 for b in range(sample.count)])
    if function not in _unfit:
        try:
            _loop()(
                *(function, sample.predictors, sample.responses, rest, seeds, pending),
                *(WATCH.beacon, mark, sample.first, results.estimate),
            )
        except NumbaError:  # it does not return one array, or does not compile
            _unfit.add(function)
        else:
            results.done = np.flatnonzero(~pending).tolist()
    return doomed


_unfit: set[Any] = set()


def _calls_compiled(function: Any) -> bool:
    used = inspect.getclosurevars(function.py_func)
    return any(hasattr(each, "py_func") for each in (used.globals | used.nonlocals).values())  # type: ignore[operator]


@cache
def _loop() -> Any:
    import numba

    @numba.njit
    def attempt(function: Any, arguments: Any, out: Any) -> bool:
        try:
            estimate = function(*arguments)
        except Exception:
            return False
        if estimate.shape != out.shape:
            return False
        for j in range(len(out)):
            out[j] = estimate[j]
        return True

    @numba.njit(nogil=True)
    def loop(
        function: Any,
        xs: Any,
        ys: Any,
        rest: Any,
        seeds: Any,
        pending: Any,
        beacon: Any,
        mark: int,
        first: int,
        out: Any,
    ) -> None:
        for b in range(len(ys)):
            if pending[b]:
                if len(seeds):
                    np.random.seed(seeds[b])  # noqa: NPY002
                beacon[REPLICATE], beacon[CALLER] = first + b, mark
                beacon[CALLS] += 1
                data = xs[b % len(xs)].copy(), ys[b].copy()
                pending[b] = not attempt(function, data + rest, out[b])
        beacon[CALLER] = 0

    return loop
