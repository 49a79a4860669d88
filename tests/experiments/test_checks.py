"""Verdicts: each can go either way."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import simstudy
from simstudy import theory
from simstudy.experiments import checks
from simstudy.experiments.paper import Claim
from simstudy.experiments.potscher_schneider_2009.distances import distance_from

TWO_SIDED = 2 * stats.norm.sf(4)


def mean(value, mcse):
    return checks.measured(xr.Dataset({"bias": value, "bias_mcse": mcse}), "bias")


def share(zeros, count):
    estimate = 1.0 * (np.arange(count) >= zeros)
    summary = simstudy.summarize(xr.Dataset({"estimate": ("replicate", estimate)}), "zero_prob")
    return checks.proportion(summary, "zero_prob")


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(
    ("options", "reach"), [({}, 1.2), ({"error": 0.4}, 2.0), ({"allowance": 0.5}, 1.7)]
)
def test_agreement_ends_at_four_standard_errors(side, options, reach):
    def verdict(gap):
        return checks.equals("q", mean(5, 0.3), 5 + side * gap, "paper", **options).verdict

    assert (verdict(reach - 0.01), verdict(reach + 0.01)) == ("agrees", "disagrees")


def test_an_inequality_is_undecided_inside_the_range():
    verdicts = ["agrees", "undecided", "disagrees"]
    assert [checks.above("q", mean(0, 1), bound).verdict for bound in (-5, 3, 5)] == verdicts
    assert [checks.below("q", mean(0, 1), bound).verdict for bound in (5, -3, -5)] == verdicts


def test_a_missing_number_never_agrees():
    ours = mean(np.nan, np.nan)
    found = [checks.equals("q", ours, 0, ""), checks.above("q", ours, 0), checks.below("", ours, 0)]
    assert {check.verdict for check in found} == {"disagrees"}


@pytest.mark.parametrize("zeros", [0, 1, 400, 1000])
def test_a_proportion_has_the_exact_binomial_range(zeros):
    ours = share(zeros, 1000)
    expected = stats.binomtest(zeros, 1000).proportion_ci(1 - TWO_SIDED, "exact")
    assert (ours.low, ours.high) == pytest.approx(expected, abs=1e-9)


def test_a_claim_takes_its_worst_verdict():
    def verdict(*bounds):
        return Claim("", "", "", [], [checks.above("q", mean(0, 1), b) for b in bounds]).verdict

    assert verdict(-5, -6) == "agrees"
    assert verdict(-5, 0) == verdict() == "undecided"
    assert verdict(0, 5, -5) == "disagrees"


def cell(estimate, theta, n):
    return xr.Dataset({"estimate": ("replicate", estimate), "truth": theta, "sample_size": n})


def test_distance_is_kolmogorovs():
    z = np.random.default_rng(1).normal(0.1, 1, 500)
    ours = distance_from(cell(2 + z / 3, 2, 9), theory.law("ols", n=9, theta=2))
    assert ours.value == pytest.approx(stats.kstest(z, "norm").statistic, abs=1e-7)


def test_distance_tells_a_law_with_an_atom_from_its_neighbour():
    means = np.random.default_rng(2).normal(0.05, 40**-0.5, 50_000)
    soft = cell(np.sign(means) * np.maximum(abs(means) - 0.05, 0), 0.05, 40)
    verdicts = [
        checks.equals("q", distance_from(soft, theory.law(kind, n=40, theta=0.05, mu=0.05)), 0, "")
        for kind in ("lasso", "adaptive_lasso")
    ]
    assert [check.verdict for check in verdicts] == ["agrees", "disagrees"]


def test_mass_escapes_only_if_it_leaves_on_the_right_side():
    limit = theory.limit("lasso", theta=1, mu="n^(-1/3)").sqrt_n
    found = [distance_from(cell(np.full(9, x), 0, 1), limit, 10).value for x in (-50, -5, 50)]
    assert found == [0, 1, 1]
