import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import ndtr

from simstudy.errors import InputError
from simstudy.theory import KINDS, law, threshold


def phi(e):
    return np.exp(-e * e / 2) / np.sqrt(2 * np.pi)


def integral(f, edges):
    return sum(quad(f, low, high, epsabs=0, epsrel=1e-10)[0] for low, high in pairwise(edges))


def test_reference_values(reference):
    case = reference["cdf"]
    for kind, values in case["values"].items():
        exact = law(kind, n=case["n"], theta=case["theta"], mu=case["mu"])
        assert_allclose(exact.cdf(case["x"]), values, rtol=0, atol=5e-11)
        assert exact.atom == pytest.approx(case["atom"], abs=5e-11)


def test_threshold_is_the_papers_rule(estimator):
    y = np.arange(-300, 301) / 100
    estimate = threshold(estimator.kind, y, 0.5, **estimator.options)
    assert_allclose(estimate, estimator.rule(y, 0.5), atol=1e-14)
    assert_array_equal(estimate == 0, estimator.rule(y, 0.5) == 0)


def test_a_million_draws_lie_in_the_dkw_band(estimator):
    n, theta, mu, sigma, draws = 25, -0.3, 0.25, 2.0, 10**6
    y = np.random.default_rng(2009).normal(theta, sigma / np.sqrt(n), draws)
    errors = np.sort(np.sqrt(n) * (estimator.rule(y, mu) - theta))
    exact = law(estimator.kind, n=n, theta=theta, mu=mu, sigma=sigma, **estimator.options)
    x = np.append(errors[::200], exact.atom_location)
    band = np.sqrt(np.log(2 / 0.001) / (2 * draws))  # 99.9%: 3.9 standard errors at the median
    for side, strict in (("right", False), ("left", True)):
        empirical = np.searchsorted(errors, x, side) / draws
        assert np.abs(empirical - exact.cdf(x, strict=strict)).max() < band


def test_density_integrates_to_the_cdf_and_with_the_atom_to_one(estimator):
    exact = law(estimator.kind, n=4, theta=0.4, mu=0.6, sigma=1.5, **estimator.options)
    edges = np.unique([-25, 0, 25, *estimator.kinks(1.2)]) - 0.8
    pieces = np.array([integral(exact.pdf, pair) for pair in pairwise(edges)])
    assert pieces.sum() + exact.atom == pytest.approx(1, abs=1e-10)
    assert_allclose(pieces, exact.cdf(edges[1:], strict=True) - exact.cdf(edges[:-1]), atol=1e-10)


@pytest.mark.parametrize(
    ("theta", "mu", "sigma"), [(0.7, 1.0, 1.0), (-5.3, 2.0, 3.0), (0.2, 0.01, 1.0), (0.5, 9.0, 1.0)]
)
def test_moments_against_adaptive_quadrature(estimator, theta, mu, sigma):
    edges = np.unique([-20 * sigma, *estimator.kinks(mu), 0, 20 * sigma])

    def expect(f):
        return (
            integral(lambda y: f(estimator.rule(y, mu)) * phi((y - theta) / sigma), edges) / sigma
        )

    mean = expect(lambda t: t)
    var, third, fourth = (expect(lambda t, k=k: (t - mean) ** k) for k in (2, 3, 4))
    exact = law(estimator.kind, n=1, theta=theta, mu=mu, sigma=sigma, **estimator.options)
    assert exact.mean() == pytest.approx(mean - theta, abs=1e-10)
    assert_allclose([exact.var(), exact.sd() ** 2], var, rtol=1e-9)
    assert_allclose(exact.risk(), expect(lambda t: (t - theta) ** 2), rtol=1e-9)
    assert exact.skewness() == pytest.approx(third / var**1.5, rel=1e-8, abs=1e-9)
    assert exact.excess_kurtosis() == pytest.approx(fourth / var**2 - 3, rel=1e-8, abs=1e-9)


def test_hard_thresholding_risk_at_zero_far_into_the_tail():
    m = np.array([0.5, 3, 10, 30])
    assert_allclose(law("hard", n=1, theta=0, mu=m).risk(), 2 * (m * phi(m) + ndtr(-m)), rtol=1e-11)


def test_tails_keep_their_relative_accuracy():
    exact = law("lasso", n=1, theta=[-30, 30], mu=1)
    assert_allclose(exact.atom, ndtr(-29) - ndtr(-31), rtol=1e-12)
    assert_allclose(exact.sf(25)[1], ndtr(-26), rtol=1e-12)
    assert_allclose(exact.cdf(-25)[0], ndtr(-26), rtol=1e-12)


@pytest.mark.parametrize(("kind", "shift"), [("lasso", 1e4), ("adaptive_lasso", 1e-6), ("scad", 0)])
def test_a_huge_nu_costs_no_digits(kind, shift):
    exact = law(kind, n=1e12, theta=1e8, mu=0.01)
    x = np.array([-2.3, 0.1, 1.7])
    assert_allclose(exact.cdf(x - shift), ndtr(x), rtol=1e-11)
    assert_allclose(exact.quantile(ndtr(x)), x - shift, rtol=1e-12)
    moments = [exact.mean(), exact.var(), exact.skewness(), exact.excess_kurtosis()]
    assert_allclose(moments, [-shift, 1, 0, 0], atol=1e-11)


def test_a_law_that_is_all_atom():
    exact = law("scad", n=1e12, theta=0.003, mu=0.01)
    assert (exact.atom, exact.var()) == (1, 0)
    assert exact.mean() == exact.quantile(0.3) == exact.atom_location == -3000
    assert np.isnan(exact.skewness())


@pytest.mark.filterwarnings("error")
def test_no_threshold_is_least_squares(estimator):
    exact = law(estimator.kind, n=4, theta=0.5, mu=0, **estimator.options)
    x = np.array([-np.inf, -1, 0, 2, np.inf])
    assert_allclose([exact.cdf(x), exact.pdf(x)], [ndtr(x), phi(x)])
    assert_allclose([exact.atom, exact.mean(), exact.risk()], [0, 0, 1], atol=1e-13)
    assert_array_equal(exact.quantile([0, 1]), [-np.inf, np.inf])


def test_mcp_at_a_one_is_hard_thresholding():
    y = np.linspace(-2, 2, 41)
    assert_array_equal(threshold("mcp", y, 1, a=1), np.where(np.abs(y) > 1, y, 0))


@pytest.mark.parametrize(("kind", "option"), [("mcp", "a"), ("adaptive_lasso", "power")])
def test_arguments_broadcast(kind, option):
    def summary(n, theta, value):
        exact = law(kind, n=n, theta=theta, mu=0.2, **{option: value})
        return np.array([exact.atom, exact.cdf(0.3), exact.quantile(0.9), exact.skewness()])

    n, theta, value = np.ix_([10, 200], [-0.1, 0, 0.4], [1, 2.5])
    together = summary(n, theta, value)
    for i, j, k in np.ndindex(2, 3, 2):
        alone = summary(n.flat[i], theta.flat[j], value.flat[k])
        assert_allclose(together[:, i, j, k], alone, atol=1e-10)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    theta=st.floats(-8, 8),
    mu=st.floats(0, 5),
    sigma=st.floats(0.1, 10),
    q=st.floats(1e-6, 1 - 1e-6),
)
def test_quantile_inverts_the_cdf_and_the_law_mirrors(kind, theta, mu, sigma, q):
    exact, mirrored = (law(kind, n=3, theta=t, mu=mu, sigma=sigma) for t in (theta, -theta))
    x = exact.quantile(q)
    assert exact.cdf(x, strict=True) - 1e-10 <= q <= exact.cdf(x) + 1e-10
    assert exact.cdf(x, strict=True) == pytest.approx(mirrored.sf(-x), abs=1e-12)
    assert exact.mean() == pytest.approx(-mirrored.mean(), abs=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "laso"}, "did you mean 'lasso'"),
        ({"mu": [0.1, -1]}, "mu: must be finite and at least 0, not -1"),
        ({"mu": np.nan}, "mu: .* not nan"),
        ({"mu": None}, "mu: scad needs a threshold"),
        ({"mu": "n^(-1/3)"}, "mu: must be a number"),
        ({"n": 0}, "n: must be finite and positive"),
        ({"theta": np.inf}, "theta: must be finite"),
        ({"sigma": 0}, "sigma: must be finite and positive"),
        ({"a": 2}, "a: .* above 2"),
        ({"kind": "mcp", "a": 0.5}, "a: .* at least 1"),
        ({"kind": "adaptive_lasso", "power": 0}, "power: .* positive"),
        ({"power": 2}, "power: is an option of adaptive_lasso, not of scad"),
        ({"n": [1, 2], "theta": [1, 2, 3]}, r"n \(2,\), theta \(3,\)"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        law(**{"kind": "scad", "n": 10, "theta": 0, "mu": 0.1} | change)


def test_a_quantile_needs_a_probability():
    with pytest.raises(InputError, match="q: must be between 0 and 1"):
        law("ols", n=1, theta=0).quantile(95)


def test_import_loads_neither_slow_libraries_nor_the_simulation():
    code = "import sys, simstudy.theory; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"sympy", "scipy.stats", "scipy.optimize", "numba"}
    ours = {name.split(".")[1] for name in loaded if name.startswith("simstudy.")}
    assert ours <= {"theory", "errors", "expressions"}
