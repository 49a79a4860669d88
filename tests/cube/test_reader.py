import json

import numpy as np
import pytest
import xarray as xr
from runs import files, one_cell, study

import simstudy
from simstudy.cli import main
from simstudy.cube import layout
from simstudy.cube.schema import FORMAT
from simstudy.errors import InputError, RunError


def test_any_selection_reads_what_plain_xarray_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "MAX_ROWS", 64)
    simstudy.run(study(intervals=["naive"]), out=tmp_path / "a.zarr")
    cube, plain = simstudy.open_cube(tmp_path / "a.zarr"), xr.open_zarr(tmp_path / "a.zarr").load()
    for selection in (
        {"replicate": slice(60, 70), "estimator": 1},
        {"replicate": slice(None, None, -7), "coef": 0, "n": -1},
        {"replicate": [100, 3], "estimator": [1, 0], "gamma": 0},
        {"replicate": slice(0, 0)},
    ):
        for name in ("estimate", "status", "lower"):
            lazy = cube.isel(selection)[name].variable
            xr.testing.assert_equal(lazy, plain.isel(selection)[name].variable)
    np.testing.assert_array_equal(cube.estimate.chunk(-1), plain.estimate)


def test_numeric_axes_are_stored_as_they_came_and_opened_sorted(tmp_path):
    simstudy.run(study(grid={"n": [60, 30], "gamma": [0]}), out=tmp_path / "a.zarr")
    assert xr.open_zarr(tmp_path / "a.zarr").n.values.tolist() == [60, 30]
    assert simstudy.open_cube(tmp_path / "a.zarr").sample_size[:, 0].values.tolist() == [30, 60]


def test_a_dataset_never_shows_the_results_of_the_study_that_replaced_it(tmp_path):
    first = simstudy.run(one_cell(), out=tmp_path / "a.zarr")
    simstudy.run(one_cell(replicates=200), out=tmp_path / "a.zarr")
    assert first.estimate.notnull().all()
    simstudy.run(one_cell(seed=8), out=tmp_path / "a.zarr", overwrite=True)
    with pytest.raises(RunError, match="open it again"):
        first.estimate.load()


def test_a_cube_of_a_newer_format_is_refused_and_left_alone(tmp_path):
    out = tmp_path / "a.zarr"
    simstudy.run(one_cell(), out=out)
    root = json.loads((out / "zarr.json").read_text())
    root["attributes"] |= {"simstudy_format": FORMAT + 1, "layout": "in some other way"}
    (out / "zarr.json").write_text(json.dumps(root))
    before = files(out)
    with pytest.raises(InputError, match=f"format {FORMAT + 1}.*upgrade simstudy"):
        simstudy.open_cube(out)
    with pytest.raises(InputError, match="upgrade simstudy"):
        simstudy.run(one_cell(), out=out, overwrite=True)
    assert main(["status", str(out)]) == 2
    assert files(out) == before


def test_opening_nothing_creates_nothing(tmp_path):
    with pytest.raises(InputError, match="there is no cube"):
        simstudy.open_cube(tmp_path / "a.zarr")
    assert not list(tmp_path.iterdir())
