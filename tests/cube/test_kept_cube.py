"""A cube of format 1, which every later release must read. It is never made again.

It was grown once, from n = 40, 20 with 3 replicates to 4 replicates at n = 40, and the lasso skips
n = 20.
"""

import pytest
import xarray as xr
from runs import TESTS, files

import simstudy
from simstudy.cli import main

KEPT = TESTS / "data" / "format_1.zarr"


@pytest.mark.parametrize("opener", [simstudy.open_cube, xr.open_zarr])
def test_it_has_the_values_that_it_was_written_with(opener):
    cube = opener(KEPT)
    assert cube.attrs["simstudy_format"] == 1
    assert cube.estimator.values.tolist() == ["ols", "lasso"]
    assert cube.estimate.sel(n=40, replicate=3).values.tolist() == [
        [2.8685972979823107, 0.08294403485118512],
        [2.6100693154079035, 0.0],
    ]
    upper = cube.upper.sel(n=20, estimator="ols", interval="naive", replicate=0)
    assert upper.values.tolist() == [3.743138678537198, 0.5295191614374558]
    assert cube.status.sel(n=20).values.tolist() == [[1, 1, 1, 0], [4, 4, 4, 0]]
    assert cube.estimate.sel(n=20, estimator="lasso").isnull().all()
    assert cube.truth.sel(n=20).values.tolist() == [3, 0]


def test_its_studies_are_understood_and_reading_changes_nothing(capsys):
    before = files(KEPT)
    assert main(["status", str(KEPT)]) == 0
    assert "Complete." in capsys.readouterr().out
    assert files(KEPT) == before
