"""No estimate of the adaptive lasso's cdf is good uniformly in theta.

The target is `F(t) = P(sqrt(n)(estimate - theta) <= t)`. It jumps by the whole atom as
`sqrt(n) theta` passes -t, and no data tell the two sides of that point apart. So, once the atom
exceeds 2 epsilon, any estimate is off by more than epsilon with probability 1/2 or more, on one
side or the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

import simstudy
from simstudy import plot, theory

from ..checks import Check, above, below, equals, proportion
from ..folder import Folder
from ..paper import Claim
from . import drawing

T, EPSILON = 1.0, 0.1
_KIND = "adaptive_lasso"
# Equally likely values of the standardized mean. Each end of a stretch of them costs 1/2 a node.
_NODES = ndtri((np.arange(2000) + 0.5) / 2000)
_QUADRATURE = 4 / _NODES.size


@dataclass(frozen=True)
class Fits:
    """Three estimates of theta from the same samples of size n."""

    n: int
    ols: np.ndarray
    adaptive_lasso: np.ndarray
    pretest: np.ndarray


def _mu(n: float) -> float:
    return n ** (-1 / 3)


def cdf(n: float, theta: np.ndarray, t: float | np.ndarray = T) -> np.ndarray:
    return theory.law(_KIND, n=n, theta=theta, mu=_mu(n)).cdf(t)


def m_out_of_n(fits: Fits) -> np.ndarray:
    """The cdf of `sqrt(m)(estimate* - estimate)`, from m = n^(2/3) draws of N(mean, 1)."""
    m = round(fits.n ** (2 / 3))
    return cdf(m, fits.ols, T + np.sqrt(m) * (fits.adaptive_lasso - fits.ols))


# The exact law stands in for infinitely many resamples, so no bootstrap noise is to blame.
METHODS: dict[str, Callable[[Fits], np.ndarray]] = {
    "parametric bootstrap": lambda fits: cdf(fits.n, fits.adaptive_lasso),
    "pretest plug-in": lambda fits: cdf(fits.n, fits.pretest),
    "m-out-of-n bootstrap": m_out_of_n,
}


def _misses(fits: Fits, theta: np.ndarray) -> np.ndarray:
    """By method, theta and sample: whether the estimate of F(t) is off by more than epsilon."""
    target = cdf(fits.n, theta)[:, None]
    return np.array([np.abs(method(fits) - target) > EPSILON for method in METHODS.values()])


def exact_chance(n: int, theta: np.ndarray) -> np.ndarray:
    """By method and theta. Each estimate is a function of the mean, so this is one integral."""
    means = theta[:, None] + _NODES / np.sqrt(n)
    adaptive = theory.threshold(_KIND, means, mu=_mu(n))
    pretest = theory.threshold("hard", means, mu=np.sqrt(np.log(n) / n))
    return _misses(Fits(n, means, adaptive, pretest), theta).mean(-1)


def _chances(cube: xr.Dataset, axis: str) -> xr.Dataset:
    """Simulated and exact chances of a miss, by n, procedure and `axis`."""
    cube = cube.isel(coef=0)
    misses, chances = [], []
    for n in cube["n"].values.tolist():
        theta, estimates = cube["truth"].sel(n=n).values, cube["estimate"].sel(n=n)
        own = {name: estimates.sel(estimator=name).values for name in cube["estimator"].values}
        misses.append(_misses(Fits(n, **own), theta))
        chances.append(exact_chance(n, theta))
    dims = ("n", "procedure", axis)
    coords = {"n": cube["n"].values, "procedure": list(METHODS), axis: cube[axis].values}
    # As an "estimate" that is 0 on a miss, so that `summarize` counts them and gives the errors.
    hits = xr.Dataset({"estimate": ((*dims, "replicate"), 1.0 - np.array(misses))}, coords)
    summary = simstudy.summarize(hits, "zero_prob")
    return summary.assign(exact_zero_prob=(dims, np.array(chances)))


def claims(folder: Folder) -> Iterator[Claim]:
    local = _chances(folder.run("cdf_local"), "nu")
    fixed = _chances(folder.run("cdf_fixed"), "theta")
    caption = (
        f"The chance that an estimate of the cdf at {T:g} is off by more than {EPSILON}. Above: "
        "for θ near 0. Below: as n grows, at the worst such θ and at two fixed ones. Lines are "
        "exact and points simulated. At a fixed θ the m-out-of-n bootstrap is the last to settle, "
        "because it has the bias of the smaller sample; in the dip its error changes sign."
    )
    picture = folder.figure("cdf_estimates", _figure(local, fixed), caption)
    for name, summary in {"cdf_local": local, "cdf_fixed": fixed}.items():
        names = {each: str(each).replace("zero", "miss") for each in summary}
        folder.table(name, summary.rename(names))
    yield Claim(
        "The cdf cannot be estimated uniformly well",
        "The talk cites this result of Pötscher and Leeb. An estimate of the cdf can be consistent "
        "at each θ, yet at every n it is likely to be far off for some θ of the order 1/√n.",
        f"With μ = n^(-1/3), the cdf at {T:g} jumps by the whole spike as √n θ passes {-T:g}, and "
        "no data tell the two sides apart. So any estimate misses at least half the time on one of "
        "them. We try three: the exact law at the adaptive lasso's estimate, which is the "
        "parametric bootstrap; the same at the mean if BIC keeps it, and else at 0; and a "
        "parametric bootstrap of n^(2/3) draws around the mean.",
        [picture],
        list(_checks(local, fixed)),
    )


def _worst(local: xr.Dataset) -> xr.Dataset:
    """Placed by the exact chance, since the largest of many simulated ones is biased upwards."""
    return local.isel(nu=local["exact_zero_prob"].argmax("nu"))


def _checks(local: xr.Dataset, fixed: xr.Dataset) -> Iterator[Check]:
    worst, last = _worst(local), fixed.isel(n=-1)
    for name in METHODS:
        lead = f"Chance of a miss, {name}"
        for n in worst["n"].values[[0, -1]].tolist():
            ours = proportion(worst.sel(procedure=name, n=n), "zero_prob")
            yield above(f"{lead}, worst θ, {drawing.n_text(n)}", ours, 0.5)
        for theta in last["theta"].values:
            ours = proportion(last.sel(procedure=name, theta=theta), "zero_prob")
            yield below(f"{lead}, θ = {theta:g}, {drawing.n_text(last['n'].item())}", ours, 0.05)
    furthest = local.isel(abs(local["zero_prob"] - local["exact_zero_prob"]).argmax(...))
    yield equals(
        "The simulated chance near θ = 0 that is furthest from the exact one",
        proportion(furthest, "zero_prob"),
        furthest["exact_zero_prob"].item(),
        "quadrature",
        allowance=_QUADRATURE,
    )


def _figure(local: xr.Dataset, fixed: xr.Dataset) -> Figure:
    figure, axes = drawing.sheet(2, 3, 4.7, sharey=True)
    upper, lower = axes[:3], axes[3:]
    nu = np.sort([*np.linspace(-6, 2, 80), -T - 1e-6, -T + 1e-6])  # both sides of the jump
    keys = {}
    for n, look in drawing.n_looks(local["n"].values.tolist()).items():
        for ax, name, chance in zip(upper, METHODS, exact_chance(n, nu / n**0.5), strict=True):
            drawing.line(ax, nu, chance, look)
            drawing.points(ax, local["nu"], local["zero_prob"].sel(n=n, procedure=name), look)
            ax.set(title=name, xlabel=r"$\sqrt{n}\,\theta$", xticks=range(-6, 3, 2))
        keys[drawing.n_label(n)] = Line2D([], [], **look)
    drawing.legend(figure, keys)

    worst, theta = _worst(local), fixed["theta"].values
    sizes = np.geomspace(fixed["n"].values[0], fixed["n"].values[-1], 121).round()
    chances = np.array([exact_chance(n, theta) for n in sizes])
    labels = [r"worst $\theta$ near 0", *(rf"$\theta = {each:g}$" for each in theta)]
    looks = [plot.look(kind) for kind in (_KIND, "lasso", "ols")]
    for at, ax in enumerate(lower):
        drawing.line(ax, worst["n"], worst["exact_zero_prob"].isel(procedure=at), looks[0])
        drawing.points(ax, worst["n"], worst["zero_prob"].isel(procedure=at), looks[0])
        for k, look in enumerate(looks[1:]):
            drawing.line(ax, sizes, chances[:, at, k], look)
            drawing.points(ax, fixed["n"], fixed["zero_prob"].isel(procedure=at, theta=k), look)
        ax.set(xscale="log", xlabel="$n$", xticks=fixed["n"].values[::2])
        ax.minorticks_off()
    lower[0].legend(
        [Line2D([], [], **look) for look in looks], labels, loc="center right", handlelength=1.8
    )
    for ax in (upper[0], lower[0]):
        ax.set_ylabel(rf"$P\,(|\hat F({T:g}) - F({T:g})| > {EPSILON})$")
    return figure
