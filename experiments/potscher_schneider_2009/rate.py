"""The worst error over theta is of the order of mu, not of 1/sqrt(n)."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import simstudy
from simstudy import plot, theory

from ..checks import below, equals, measured
from ..folder import Folder
from ..paper import Claim
from . import drawing

_KIND = "adaptive_lasso"


def claims(folder: Folder) -> Iterator[Claim]:
    cube = folder.run("rate").isel(coef=0).sel(estimator=_KIND)
    summary = simstudy.summarize(cube, ["bias", "sd", "rmse"])
    summary["mu"] = cube["tuning"].isel(replicate=0, zeta=0)
    law = _laws(summary, summary["zeta"].values)
    root_n = np.sqrt(summary["n"])
    for name, values in {"bias": law.mean(), "sd": law.sd(), "rmse": law.risk() ** 0.5}.items():
        summary[f"exact_{name}"] = xr.DataArray(values, dims=("n", "zeta")) / root_n
    caption = (
        "Left: the bias in units of μ, as θ crosses the threshold. Right: the largest RMSE and "
        "the largest standard deviation over this grid of θ, times √n. Lines are exact and "
        "points simulated."
    )
    picture = folder.figure("rate", _figure(summary), caption)
    folder.table("rate", summary)

    worst = summary.isel(zeta=summary["exact_rmse"].argmax("zeta"))
    checks = []
    for n in worst["n"].values[[0, 2, -1]].tolist():
        at = worst.sel(n=n)
        ours, expected = measured(at, "rmse", n**0.5), at["exact_rmse"].item() * n**0.5
        checks.append(equals(f"Largest √n RMSE, {drawing.n_text(n)}", ours, expected, "exact law"))
    last = summary.isel(n=-1)
    mu, n = last["mu"].item(), last["n"].item()
    fluctuation = 1 / (n**0.5 * mu)  # one standard error of least squares, in units of mu
    ours = measured(worst.isel(n=-1), "rmse", 1 / mu)
    checks.append(equals("Largest RMSE / μ", ours, 1, "the limit", allowance=fluctuation))
    for zeta in (0.5, 1, 2):
        ours, limit = measured(last.sel(zeta=zeta), "bias", 1 / mu), float(_limit(zeta))
        checks.append(
            equals(f"Bias / μ at θ = {zeta} μ", ours, limit, "the limit", allowance=fluctuation)
        )
    widest = summary.isel((summary["sd"] * root_n).argmax(...))
    # The rule's slope is at most 2, and so by Poincaré's inequality is this.
    spread = measured(widest, "sd", widest["n"].item() ** 0.5)
    checks.append(below("Largest √n sd, over all n and θ", spread, 2))
    yield Claim(
        "The uniform rate is 1/μ, slower than √n",
        "Under consistent tuning the fluctuation stays of the order 1/√n, but the worst bias is "
        "of the order μ. In units of μ the error tends to a constant.",
        f"μ = n^(-1/3), and θ runs from 0 to 4 μ. Limits are checked at {drawing.n_text(n)}, with "
        "an allowance of one standard error of least squares.",
        [picture],
        checks,
    )


def _laws(summary: xr.Dataset, zeta: np.ndarray) -> theory.Law:
    n, mu = (summary[name].values[:, None] for name in ("n", "mu"))
    return theory.law(_KIND, n=n, theta=zeta * mu, mu=mu)


def _limit(zeta: float | np.ndarray) -> np.ndarray:
    """Of the error in units of mu, where the noise vanishes beside the threshold."""
    return theory.threshold(_KIND, zeta, mu=1) - zeta


def _figure(summary: xr.Dataset) -> Figure:
    figure, (left, right) = drawing.sheet(1, 2, 2.9)
    n, mu = summary["n"].values, summary["mu"].values
    zeta = np.linspace(0, summary["zeta"].values[-1], 161)
    biases = _laws(summary, zeta).mean() / (np.sqrt(n) * mu)[:, None]
    keys = {}
    for at, (size, look) in enumerate(drawing.n_looks(n[:4].tolist()).items()):
        drawing.line(left, zeta, biases[at], look)
        drawing.points(left, summary["zeta"], summary["bias"].sel(n=size) / mu[at], look)
        keys[drawing.n_label(size)] = Line2D([], [], **look)
    (keys["limit"],) = left.plot(zeta, _limit(zeta), **drawing.GUIDE)
    left.legend(keys.values(), keys.keys(), loc="lower right")
    left.set(xlabel=r"$\theta / \mu_n$", ylabel=r"bias$\,/\,\mu_n$", xticks=range(5))

    keys = {}
    looks = {"rmse": plot.look(_KIND), "sd": plot.look("ols")}
    for (name, look), label in zip(looks.items(), ["RMSE", "standard deviation"], strict=True):
        drawing.line(right, n, np.sqrt(n) * summary[f"exact_{name}"].max("zeta"), look)
        drawing.points(right, n, np.sqrt(n) * summary[name].max("zeta"), look)
        keys[label] = Line2D([], [], **look)
    (keys[r"$\sqrt{n}\,\mu_n$"],) = right.plot(n, np.sqrt(n) * mu, **drawing.GUIDE)
    right.legend(keys.values(), keys.keys(), loc="upper left")
    right.set(xscale="log", yscale="log", xlabel="$n$", xticks=n, ylim=(1, None))
    right.set_ylabel(r"$\sqrt{n}\ \times$ largest value over $\theta$")
    return figure
