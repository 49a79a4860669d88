"""A replicate depends on the seed, its number and its cell, and on nothing else."""

import json

import numpy as np
import pytest
from runs import LASSO, assert_same, clean, counted, one_cell, study

import simstudy
from simstudy.engine import tasks

CV = {"kind": "adaptive_lasso", "mu": {"kind": "cv", "folds": 5}}


def test_one_estimator_under_two_names_differs_by_exactly_zero():
    cube = clean(study(estimators={"first": CV, "ols": "ols", "second": CV}))
    difference = cube.estimate.sel(estimator="first") - cube.estimate.sel(estimator="second")
    assert (difference == 0).all()
    assert (cube.estimate.sel(estimator="first") != cube.estimate.sel(estimator="ols")).any()


def test_another_spelling_and_order_is_the_same_study(tmp_path, out):
    first, second = tmp_path / "first.yaml", tmp_path / "second.yaml"
    first.write_text(
        "seed: 3\nreplicates: 20\ngrid: {n: [20, 40], t: [2, 1e-5]}\ndesign: {theta: [t, 2]}\n"
        "estimators: {ols: ols, lasso: {kind: lasso, mu: 1e-5}}\n"
    )
    second.write_text(
        "estimators: {lasso: {mu: 0.00001, kind: lasso}, ols: {kind: ols, intercept: false}}\n"
        "design: {theta: [t, 2.0]}\ngrid: {t: [0.00001, 2.0], n: [40, 20]}\n"
        "replicates: 20\nseed: 3\n"
    )
    before = simstudy.run(first, out=out).load()
    assert_same(simstudy.run(second, out=tmp_path / "apart.zarr"), before)
    again, computed = counted(second, out)
    assert_same(again, before)
    assert computed == 0


def test_further_cells_and_estimators_leave_the_others_as_they_were():
    more = study(
        grid={"gamma": [2, 0, 1], "n": [45, 30, 60]},
        estimators={"cv": CV, "lasso": LASSO, "ols": "ols"},
    )
    part = clean(more).sel(n=[30, 60], gamma=[0, 1], estimator=["ols", "lasso"])
    assert_same(part.drop_vars("at_grid_end"), clean(study()))


def test_the_size_of_a_block_or_a_tile_changes_nothing(monkeypatch, request):
    text = study(estimators={"cv": CV, "lasso": LASSO}, intervals={"naive": "naive"})
    expected = clean(text)
    monkeypatch.setattr(tasks, "BLOCK_REPLICATES", 7)
    request.getfixturevalue("small_tiles")
    assert_same(clean(text), expected)


def test_two_seeds_share_no_data():
    first, second = (clean(one_cell(seed=seed, estimators={"ols": "ols"})) for seed in (1, 2))
    assert np.intersect1d(first.estimate, second.estimate).size == 0
    assert np.unique(first.estimate).size == first.estimate.size


def test_a_far_replicate_is_reached_without_those_before_it():
    cube = clean(one_cell(replicates=2))
    far = [simstudy.replay(cube, replicate=k).y for k in (0, 10**9, 10**15, 10**15 + 1)]
    assert np.unique(far).size == np.size(far)


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_give_the_cube_of_this_process(workers, out):
    text = study(
        replicates=500,
        design={"x": "gaussian", "theta": {"kind": "sparse", "p": 5, "s": 2, "pattern": "random"}},
        grid={"n": [4, 30, 60]},
        skip="p >= n",
        estimators={"cv": CV, "lasso": LASSO},
        intervals={"naive": "naive"},
    )
    cube, computed = counted(text, out, ["cluster=local", f"cluster.workers={workers}"])
    assert_same(cube, clean(text))
    assert computed == 2 * 500 * 4
    assert "cluster" not in json.loads(cube.attrs["study"])
