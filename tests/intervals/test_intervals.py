import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import simstudy

INTERVALS = {
    "naive": {"kind": "naive", "level": 0.9},
    "known": {"kind": "naive", "sigma": "known"},
    "fixed": {"kind": "symmetric", "half_length": "3*sigma/sqrt(n)", "for": ["lasso"]},
}
LASSO = {"kind": "lasso", "mu": 0.6}


def run(tmp_path, design, estimators, intervals, replicates, **more):
    study = {"design": design, "estimators": estimators, "intervals": intervals, **more}
    return simstudy.run(study | {"replicates": replicates}, out=tmp_path / "a.zarr").load()


@pytest.mark.parametrize(("n", "p"), [(100, 5), (20, 5), (30, 80)])
def test_against_a_plain_loop(n, p, tmp_path):
    design = {"n": n, "x": "gaussian", "theta": {"p": p, "s": 2}, "noise": {"sigma": 2}}
    estimators = {"lasso": LASSO, "centred": LASSO | {"intercept": True, "standardize": True}}
    cube = run(tmp_path, design, estimators, INTERVALS, 20)
    for number in range(20):
        data = simstudy.replay(cube, replicate=number)
        for name in estimators:
            fit = cube.sel(replicate=number, estimator=name)
            chosen = fit.estimate.values != 0
            x = np.column_stack([data.X[:, chosen], np.ones((n, int(name == "centred")))])
            df, spread = n - x.shape[1], np.zeros(p)
            sigma = np.linalg.norm(data.y - x @ np.linalg.lstsq(x, data.y)[0]) / np.sqrt(df)
            spread[chosen] = np.sqrt(np.linalg.inv(x.T @ x).diagonal()[: chosen.sum()])
            halves = [stats.t.ppf(0.95, df) * sigma * spread, stats.norm.ppf(0.975) * 2 * spread]
            halves.append(np.full(p, 6 / np.sqrt(n) if name == "lasso" else np.nan))
            assert_allclose(fit.upper - fit.estimate, halves, atol=1e-10)
            assert_allclose(-fit.lower + fit.estimate, halves, atol=1e-10)
            assert_allclose(fit.se[0], sigma * spread, atol=1e-10)
            assert fit.interval_status.values.tolist() == [1, 1, 1 if name == "lasso" else 4]


@pytest.mark.parametrize(("n", "size"), [(6, 1), (10**8, 1e5)])
def test_least_squares_covers_at_its_level(n, size, tmp_path):
    design = {"n": n, "x": "gaussian", "theta": [size, 0, -size]}
    cube = run(tmp_path, design, ["ols"], ["naive"], 40_000)
    covered = ((cube.lower <= cube.truth) & (cube.truth <= cube.upper)).mean("replicate")
    assert (abs(covered - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 40_000)).all()


def test_no_degrees_of_freedom_are_left(tmp_path):
    design = {"n": 8, "x": "gaussian", "theta": {"p": 20, "s": 2}}
    estimators = {"lasso": {"kind": "lasso", "mu": 1e-5}, "ridge": {"kind": "ridge", "mu": 1}}
    cube = run(tmp_path, design, estimators, ["naive"], 10)
    assert (cube.interval_status == 4).all()
    assert cube.lower.isnull().all()


def test_the_shortest_interval_just_reaches_its_level(tmp_path):
    estimators = {kind: {"kind": kind, "mu": 0.4} for kind in ("lasso", "hard", "scad")}
    design, grid = (
        {"n": 100, "theta": ["t"], "noise": {"sigma": 2}},
        {"t": {"from": 0, "to": 1.4, "num": 141}},
    )
    cube = run(tmp_path, design, estimators, ["shortest"], 4000, grid=grid)
    covered = ((cube.lower <= cube.truth) & (cube.truth <= cube.upper)).mean("replicate")
    assert (abs(covered.min("t") - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 4000)).all()
