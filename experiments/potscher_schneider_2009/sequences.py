"""The law of the adaptive lasso as n grows: with theta fixed, and with theta moving."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import simstudy
from simstudy import plot, theory
from simstudy.report import Picture

from ..checks import Check, equals, measured, proportion
from ..folder import Folder
from ..paper import Claim
from . import drawing
from .distances import distance_from, follows_exact_law

_KIND = "adaptive_lasso"
# Weak convergence concerns bounded sets: escaping mass is always somewhere further out.
_WINDOW = 10.0
# The slowest of these sequences approaches its limit like n^(-1/6), which is this at n = 10^12.
_UNSETTLED = 0.01
_BIN_WIDTH = 0.2


@dataclass(frozen=True)
class Story:
    """The panels show the sample sizes `shown`, and the animation all up to the last of them."""

    title: str
    statement: str
    setting: str
    formula: str
    shown: tuple[int, ...]
    xlim: tuple[float, float]
    related: dict[str, str]


STORIES = {
    "fixed": Story(
        "For a fixed θ the oracle's law arrives",
        "If μ falls more slowly than n^(-1/2) and faster than n^(-1/4), the spike fades and the "
        "law tends to N(0, 1) for every fixed θ other than 0. At θ = 0 the spike takes all.",
        "μ = n^(-1/3), as in the talk. The talk gives no θ, and we chose 0.5. The approach is "
        "slow: the bias fades like n^(-1/6).",
        r"$\theta = 0.5,\ \ \mu_n = n^{-1/3}$",
        (1, 10, 50, 500, 10**4, 10**6),
        (-5, 3.8),
        {"zero": "θ = 0"},
    ),
    "collapse": Story(
        "Example 1: the law collapses to a point",
        "Keep that tuning, but let θ shrink like 1/√n. The estimator then misses it ever more "
        "surely, and all mass gathers at the limit of -√n θ.",
        "θ = 2 n^(-1/2) and μ = n^(-1/3), as in the talk.",
        r"$\theta_n = 2n^{-1/2},\ \ \mu_n = n^{-1/3}$",
        (1, 10, 100, 1000, 10**4, 5 * 10**4),
        (-4.5, 3.8),
        {},
    ),
    "escape": Story(
        "Example 2: the mass escapes",
        "If θ shrinks as slowly as the threshold, the error is of the order of μ. Multiplied by √n "
        "it leaves every bounded set.",
        "θ = μ = n^(-1/5). Most slides of this example print μ = n^(-1/3), which contradicts the "
        "ratio θ/μ = 1 printed beside it. We follow the first slide.",
        r"$\theta_n = \mu_n = n^{-1/5}$",
        (1, 10, 100, 1000, 5000, 10**4),
        (-21, 4),
        {},
    ),
    "shifted": Story(
        "The limit can be a shifted normal law",
        "If θ is large beside μ, the limit is N(-r, 1), where r is the limit of √n μ²/θ. Without "
        "the condition n^(1/4) μ → 0, even a fixed θ keeps a bias.",
        "The talk gives no example. We chose θ = 0.5 and μ = n^(-1/4), so that r = 2.",
        r"$\theta = 0.5,\ \ \mu_n = n^{-1/4}$",
        (1, 10, 100, 1000, 10**4, 10**6),
        (-7.5, 3.8),
        {},
    ),
    "conservative": Story(
        "Under conservative tuning the finite-sample law stays",
        "If √n μ and √n θ settle down, the limit is the finite-sample law at their limits, spike "
        "included. For a fixed θ it is N(0, 1), except at θ = 0.",
        "The talk gives no example. We chose θ = n^(-1/2) and μ = n^(-1/2) + n^(-3/4), and for a "
        "fixed θ, μ = n^(-1/2).",
        r"$\theta_n = n^{-1/2},\ \ \mu_n = n^{-1/2} + n^{-3/4}$",
        (1, 10, 100, 1000, 10**4, 10**6),
        (-3.8, 3.8),
        {"conservative_zero": "θ = 0", "conservative_fixed": "θ = 0.5"},
    ),
}


def claims(folder: Folder) -> Iterator[Claim]:
    cube = folder.run("sequences").isel(coef=0).sel(estimator=_KIND)
    far = folder.run("limits").isel(coef=0, n=0)
    for name, story in STORIES.items():
        series = cube.sel(sequence=name, n=slice(story.shown[-1]))
        limit = _limit(far, name, _KIND)
        pictures = [
            _panels(folder, name, series, limit),
            _animation(folder, name, series, limit),
        ]
        summary = _summary(series)
        folder.table(name, summary)
        checks = [
            *_finite_checks(series, summary),
            *(_limit_check(far, name, kind, drawing.NAMES[kind]) for kind in far.estimator.values),
            *(
                _limit_check(far, other, _KIND, f"{drawing.NAMES[_KIND]} at {label}")
                for other, label in story.related.items()
            ),
        ]
        yield Claim(story.title, story.statement, story.setting, pictures, checks)


def _limit(cube: xr.Dataset, sequence: str, kind: str) -> theory.LimitLaw:
    expressions = json.loads(cube.attrs["study"])["grid"]["sequence"][sequence]
    return theory.limit(kind, **expressions).sqrt_n


def _summary(series: xr.Dataset) -> xr.Dataset:
    summary = simstudy.summarize(series, ["zero_prob", "bias", "sd", "ks_oracle"])
    theta, mu = series["truth"], series["tuning"].isel(replicate=0)
    law = theory.law(_KIND, n=series["n"].values, theta=theta.values, mu=mu.values)
    return summary.assign(
        theta=theta,
        mu=mu,
        exact_zero_prob=("n", law.atom),
        exact_bias=("n", law.mean() / np.sqrt(series["n"].values)),
    )


def _finite_checks(series: xr.Dataset, summary: xr.Dataset) -> Iterator[Check]:
    sizes = series["n"].values.tolist()
    for n in (10, 1000):
        at = summary.sel(n=n)
        zeros, atom = proportion(at, "zero_prob"), at["exact_zero_prob"].item()
        yield equals(f"Chance of a zero, {drawing.n_text(n)}", zeros, atom, "exact law")
    n, last = sizes[-1], summary.isel(n=-1)
    mean, expected = measured(last, "bias", n**0.5), last["exact_bias"].item() * n**0.5
    # A mean has no usable error when hardly any estimate is non-zero.
    if last["exact_zero_prob"] < 0.9:
        yield equals(f"Mean error, {drawing.n_text(n)}", mean, expected, "exact law")
    yield follows_exact_law(
        f"Largest distance from the exact law, over {len(sizes)} sample sizes",
        [series.sel(n=n) for n in sizes],
    )


def _limit_check(far: xr.Dataset, sequence: str, kind: str, label: str) -> Check:
    limit = _limit(far, sequence, kind)
    gap = distance_from(far.sel(sequence=sequence, estimator=kind), limit, _WINDOW)
    quantity = f"Distance from the limit, {label} ({limit})"
    return equals(quantity, gap, 0, "the limit", allowance=_UNSETTLED)


def _worth_drawing(limit: theory.LimitLaw) -> bool:
    """Whether the limit has a density, other than the oracle's, which is drawn already."""
    return limit.form == "finite_sample" or (limit.form == "normal" and limit.cdf(0) != 0.5)


def _draw(ax: Axes, story: Story, cell: xr.Dataset, limit: theory.LimitLaw, lead: str = "") -> None:
    bins = round((story.xlim[1] - story.xlim[0]) / _BIN_WIDTH)
    drawing.law_panel(ax, cell, lead + drawing.n_label(cell["n"].item()), story.xlim, bins=bins)
    if _worth_drawing(limit):
        plot.law(limit, ax=ax, **drawing.LIMIT)


def _keys(limit: theory.LimitLaw) -> list[str]:
    return [name for name in drawing.LAW_KEYS if name != "limit" or _worth_drawing(limit)]


def _panels(folder: Folder, name: str, series: xr.Dataset, limit: theory.LimitLaw) -> Picture:
    story = STORIES[name]
    figure, axes = drawing.sheet(2, 3, 4.0)
    for ax, n in zip(axes, story.shown, strict=True):
        _draw(ax, story, series.sel(n=n), limit)
    drawing.share_scales(axes, 3)
    drawing.law_legend(figure, plot.look(_KIND)["color"], *_keys(limit))
    return folder.figure(name, figure, f"The law as n grows, towards its limit ({limit}).")


def _animation(folder: Folder, name: str, series: xr.Dataset, limit: theory.LimitLaw) -> Picture:
    story, sizes = STORIES[name], series["n"].values.tolist()
    figure, (ax,) = drawing.sheet(1, 1, 2.9, width=5.4)
    drawing.law_legend(figure, plot.look(_KIND)["color"], *_keys(limit))
    # Fixed margins, or the panel would twitch from frame to frame.
    figure.set_layout_engine("none")
    ax.set_position((0.1, 0.16, 0.8, 0.63))

    def frames() -> Iterator[None]:
        for n in sizes:
            ax.clear()
            _draw(ax, story, series.sel(n=n), limit, f"{story.formula},   ")
            drawing.share_scales([ax], 1)
            yield
        yield  # rest on the last frame

    return folder.animation(name, figure, frames(), f"The same, in {len(sizes)} steps.")
