"""The thresholding rules, and the laws that they give at n = 40."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

import simstudy
from simstudy import plot, theory

from ..checks import above, equals, exact, proportion
from ..folder import Folder
from ..paper import Claim
from . import drawing
from .distances import distance_from, follows_exact_law
from .drawing import NAMES

_REACH = 4.6  # a little past a mu, where SCAD stops shrinking


def claims(folder: Folder) -> Iterator[Claim]:
    yield _rules(folder)
    yield _law(folder)


def _rules(folder: Folder) -> Claim:
    cube = folder.run("rules").isel(coef=0)
    means = cube["estimate"].sel(estimator="ols").values
    x = np.linspace(-_REACH, _REACH, 921)
    shown = [np.abs(means - at).argmin() for at in np.arange(-4.25, 4.5, 0.5)]
    figure, axes = drawing.sheet(1, 4, 2.15, sharex=True, sharey=True)
    curves, checks = xr.Dataset(coords={"least_squares": x}), []
    for ax, kind in zip(axes, ["lasso", "adaptive_lasso", "hard", "scad"], strict=True):
        cell, look = cube.sel(estimator=kind), plot.look(kind) | {"linestyle": "solid"}
        fits, mu = cell["estimate"].values, cell["tuning"].values[0]
        rule = theory.threshold(kind, x, mu=mu)
        curves[kind] = "least_squares", rule
        jumps = np.abs(np.diff(rule, prepend=rule[0])) > mu / 2
        ax.plot(x, x, **drawing.GUIDE)
        drawing.line(ax, x, np.where(jumps, np.nan, rule), look)
        drawing.points(ax, means[shown], fits[shown], look)
        ticks = range(-4, 5, 2)
        ax.set(title=NAMES[kind], xlabel=r"$\bar y$", xticks=ticks, yticks=ticks, aspect=1)
        gap = exact(np.abs(fits - theory.threshold(kind, means, mu=mu)).max())
        checks.append(equals(f"Largest gap, {NAMES[kind]}", gap, 0, "the rule", allowance=1e-12))
    axes[0].set_ylabel(r"$\hat\theta$")
    caption = (
        "The estimate against the sample mean, for μ = 1. Lines are the rules, points some of the "
        "fits, and the dashed diagonal is least squares."
    )
    picture = folder.figure("rules", figure, caption)
    folder.table("rules", curves)
    return Claim(
        "Penalizing a mean thresholds it",
        "Each estimator is 0 while the sample mean is within μ of 0. Further out the lasso "
        "subtracts μ, and the adaptive lasso μ² over the mean, which fades away.",
        f"We compare {means.size:,} fits of the regression solvers with each rule.",
        [picture],
        checks,
    )


def _law(folder: Folder) -> Claim:
    cube = folder.run("finite_sample").isel(coef=0)
    cells = {kind: cube.sel(estimator=kind) for kind in cube["estimator"].values}
    laws = {kind: plot.exact_law(cell) for kind, cell in cells.items()}
    summary = simstudy.summarize(cube, ["zero_prob", "bias", "sd", "ks_oracle", "ks_normal"])
    summary["exact_zero_prob"] = "estimator", [float(law.atom) for law in laws.values()]

    figure, axes = drawing.sheet(2, 2, 4.6)
    for ax, (kind, cell) in zip(axes, cells.items(), strict=True):
        drawing.law_panel(ax, cell, NAMES[kind], (-3.6, 3.6))
    drawing.share_scales(axes, 2)
    drawing.law_legend(figure, drawing.GUIDE["color"], "exact law", "oracle's law")
    picture = folder.figure("finite_sample", figure, "The laws at n = 40, with θ = μ = 0.05.")
    folder.table("finite_sample", summary)

    adaptive, law = cells["adaptive_lasso"], laws["adaptive_lasso"]
    zeros = proportion(summary.sel(estimator="adaptive_lasso"), "zero_prob")
    normal = theory.law("ols", n=adaptive["sample_size"].item(), theta=adaptive["truth"].item())
    return Claim(
        "In a finite sample the law is far from normal",
        "The error has an atom, and a lopsided density on either side of it. The talk gives its "
        "cdf in closed form, and says that the lasso, hard thresholding and SCAD behave alike.",
        "The density on the slides lacks a factor and does not integrate to one. Ours is the "
        "derivative of the talk's cdf.",
        [picture],
        [
            equals("Chance of a zero", zeros, float(law.atom), "exact law"),
            above("Distance from the oracle's normal law", distance_from(adaptive, normal), 0),
            *(
                follows_exact_law(f"Distance from the exact law, {NAMES[kind]}", [cell])
                for kind, cell in cells.items()
            ),
        ],
    )
