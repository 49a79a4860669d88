import numpy as np
import pytest
from matplotlib.figure import Figure

from simstudy import plot

FIGURES = [
    *(plot.bias, plot.coverage, plot.distribution, plot.kolmogorov, plot.nested_loop),
    *(plot.qq, plot.tuning, plot.zipper),
]


def test_axes_that_do_not_fit_are_held_where_coverage_is_worst(run, lines):
    cube = run(
        replicates=200,
        grid={"theta": [0, 0.1, 0.3, 1], "n": [20, 40], "mu": [0.05, 0.2], "sigma": [2, 0.8, 3]},
        design={"theta": ["theta", 2], "noise": {"kind": "normal", "sigma": "sigma"}},
        estimators={"lasso": {"kind": "lasso", "mu": "mu"}},
        intervals=["naive"],
    )
    coverage = ((cube.lower <= cube.truth) & (cube.truth <= cube.upper)).mean("replicate")
    worst = coverage.isel(coverage.argmin(...))
    figure = plot.coverage(cube)
    assert min(lines(ax, "lasso")[0].get_ydata().min() for ax in figure.axes) == worst
    held = f"n = {worst.n.item()}, mu = {worst.mu.item()}"
    assert figure.notes == [f"Shown at {held}; the other values are left out."]


def test_of_many_coefficients_the_telling_ones_are_shown(run):
    theta = np.zeros(40)
    theta[[11, 22, 33]] = 0.01, 5, 0.2
    cube = run(
        replicates=20,
        grid={"n": [100, 200], "sigma": [1, 2]},
        design={"theta": theta.tolist(), "noise": {"kind": "normal", "sigma": "sigma"}},
        estimators=["ols"],
    )
    assert plot.risk(cube).notes == ["Shown: 4 of the 40 coefficients (1, 12, 23, 34)."]


@pytest.mark.parametrize("draw", FIGURES)
@pytest.mark.parametrize(
    "where",
    [{}, {"n": 0, "gamma": 1, "coef": 1, "estimator": 1, "interval": 0}, {"replicate": 0}],
    ids=["all", "scalars", "one replicate"],
)
def test_any_selection_fits_the_users_axes(cube, draw, where):
    figure = Figure()
    ax, other = figure.subplots(2)
    assert draw(cube.isel(replicate=slice(50)).isel(where), ax=ax) is figure
    assert figure.axes == [ax, other]
    assert ax.has_data() and not other.has_data()
    # One panel cannot show every coefficient, so it must say which it does show.
    assert draw is plot.tuning or r"\theta_" in ax.get_title()
