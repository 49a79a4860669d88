"""Results depend on the values selected, not on how they are laid out or read."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.errors import InputError
from simstudy.measures import available, compare, summarize

pytestmark = pytest.mark.filterwarnings("error")


def assert_same(actual, expected):
    xr.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("over", [None, ["cell", "support"]])
@pytest.mark.parametrize("block", [1500, 10_000])
def test_blocks_do_not_matter(cube, budgets, block, over):
    expected = summarize(cube, over=over), compare(cube, "lasso", "mild", over=over)
    budgets(block, read=2 * block, held=6000)
    assert_same(summarize(cube, over=over), expected[0])
    assert_same(compare(cube, "lasso", "mild", over=over), expected[1])


def test_chunks_do_not_matter(cube):
    chunked = cube.chunk(cell=2, estimator=1, replicate=256)
    xr.testing.assert_identical(summarize(chunked), summarize(cube))


@pytest.mark.parametrize(
    "where",
    [
        {"cell": 1},
        {"estimator": "lasso", "coef": 3},
        {"cell": 2, "estimator": "mild", "interval": "naive", "coef": 1},
        {"coef": [4, 2], "cell": [2, 0]},
    ],
)
@pytest.mark.parametrize("drop", [False, True])
def test_selecting_commutes_with_summarizing(cube, where, drop):
    names = ["bias", "sd", "estimate_quantile", "ks_oracle", "coverage", "model_error", "failed"]
    table = summarize(cube.sel(where, drop=drop), names)
    assert_same(table, summarize(cube, names).sel(where, drop=drop))


def test_transposed_masked_and_trimmed_cubes(cube):
    table = summarize(cube)
    assert_same(summarize(cube.transpose(*reversed(list(cube.dims)))), table)
    masked = summarize(cube.where(cube.status.isin([1, 2])), ["ks_oracle", "relative_risk"])
    assert_same(masked, table[list(masked)])
    bare = summarize(cube[["estimate", "truth"]])
    assert "coverage" not in bare and "failed" not in bare
    assert_same(bare, table[list(bare)])
    assert summarize(cube.sel(estimator=["lasso"])).model_error_ratio.isnull().all()


def test_a_measure_alone_equals_itself_among_all(cube):
    table = summarize(cube)
    for name in available(cube):
        alone = summarize(cube, name)
        assert all(each.startswith(name) for each in alone)
        assert_same(alone, table[list(alone)])


def test_one_replicate_has_no_error(cube):
    table = summarize(cube.isel(replicate=0))
    assert table.bias.notnull().all() and table.bias_mcse.isnull().all()


def test_skipped_cells_and_varying_p(soft_cube, spoil):
    cube = soft_cube([[2, 1, 0], [2, 0, np.nan], [1, 1, 1]], 300)
    spoil(cube, 4, cell=2)
    table = summarize(cube)
    short = summarize(cube.sel(cell=1, coef=[1, 2]))
    assert_same(table.sel(cell=1, coef=[1, 2]), short)
    assert (table.not_applicable.sel(cell=2) == 300).all()
    for name in available(cube):
        if f"{name}_count" in table:
            assert table[name].sel(cell=2).isnull().all(), name
            assert (table[f"{name}_count"].sel(cell=2) == 0).all(), name
    assert table.zero_prob.sel(cell=1, coef=3).isnull().all()
    over = ["cell", "support"]
    names = ["bias", "coverage", "estimate_quantile", "ks_normal", "model_size"]
    assert_same(
        compare(cube, "lasso", "ols", names, over=over),
        compare(cube.sel(cell=[0, 1]), "lasso", "ols", names, over=over),
    )


def test_long_series_are_counted_against_their_first_values(soft_cube, spoil, budgets):
    cube = soft_cube([8, 1.49, 0], 40_000, {"lasso": 1.96, "late": 1.0, "few": 1.0, "none": 1.0})
    spoil(cube, 0, estimator="late", replicate=slice(20_000))
    spoil(cube, 0, estimator="few", replicate=slice(1000, None))
    spoil(cube, 4, estimator="none")
    names = ["estimate_quantile", "ks_oracle", "ks_normal"]
    exact = summarize(cube, names)
    budgets(block=10_000, held=20_000, points=8000)
    table = summarize(cube, names)
    for name in names:
        # Kept values are 1/8000 apart in probability on average; allow six times that.
        gap = 6 / 8000 / (0.058 if name == "estimate_quantile" else 1)  # the density at 0.025
        np.testing.assert_allclose(table[name], exact[name], atol=gap)
        assert_same(table[name].sel(estimator="few"), exact[name].sel(estimator="few"))
    assert ((table.estimate_quantile == 0) == (exact.estimate_quantile == 0)).all()
    assert_same(table.ks_oracle.sel(coef=3), exact.ks_oracle.sel(coef=3))


def test_memory_does_not_grow_with_replicates(soft_cube, budgets):
    budgets(block=20_000, read=40_000, held=20_000, points=5000)
    peaks = []
    for replicates in (20_000, 160_000):
        cube = soft_cube([1, 0], replicates, {"lasso": 1.0})
        tracemalloc.start()
        summarize(cube)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([0.0, 0.0, np.nan, -1.5, 0.1, 2.0, 1e6]), min_size=1, max_size=30))
def test_any_values_in_any_order(values):
    def table(estimate):
        return summarize(xr.Dataset({"estimate": ("replicate", estimate), "truth": 0.1}))

    row, present = table(values), [value for value in values if not np.isnan(value)]
    assert row.bias_count == len(present)
    if present:
        expected = np.quantile(present, row["quantile"].values)
        assert row.estimate_quantile.values == pytest.approx(expected, abs=1e-9)
        assert 0 <= row.zero_prob_low <= row.zero_prob <= row.zero_prob_high <= 1
        names = ["bias", "sd", "mse_mcse", "ks_normal"]
        xr.testing.assert_allclose(table(values[::-1])[names], row[names], atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: summarize(cube, ["coverge"]), "did you mean 'coverage'"),
        (lambda cube: compare(cube, "laso", "ols"), "did you mean 'lasso'"),
        (lambda cube: compare(cube.sel(estimator="ols"), "lasso", "ols"), "unknown estimator"),
        (lambda cube: summarize(cube, over="cel"), "did you mean 'cell'"),
        (lambda cube: summarize(cube, over=["coef", "support"]), "not both"),
        (lambda cube: summarize(cube, quantiles=[50]), "between 0 and 1"),
        (lambda cube: summarize(cube.drop_vars("lower"), "length"), "needs 'lower'"),
        (lambda cube: summarize(cube.isel(replicate=slice(0))), "empty along 'replicate'"),
        (lambda cube: summarize(cube.where(cube.estimate > 0)), "has the dimension 'coef'"),
        (lambda cube: summarize(cube.estimate), "expected a cube"),
        (lambda cube: summarize(summarize(cube)), "expected a cube"),
        (lambda cube: compare("a.zarr", "lasso", "ols"), "expected a cube"),
    ],
)
def test_bad_input(cube, call, message):
    with pytest.raises(InputError, match=message):
        call(cube)
