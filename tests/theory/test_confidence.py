import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr, ndtri

from simstudy.errors import InputError
from simstudy.theory import KINDS, coverage, infimal_coverage, shortest_half_length


def test_reference_values(reference):
    case = reference["shortest_half_length_times_sqrt_n"]
    mu = np.array(case["sqrt_n_mu"]) / 10
    for kind, values in case["values"].items():
        found = shortest_half_length(kind, n=100, mu=mu, level=case["level"])
        assert_allclose(10 * found, values, rtol=0, atol=5e-8)


def test_least_squares_gets_the_classical_interval():
    level = np.array([0.01, 0.5, 0.95, 1 - 1e-12])
    found = shortest_half_length("ols", n=16, sigma=3, level=level)
    assert_allclose(found, -ndtri((1 - level) / 2) * 3 / 4, rtol=1e-12)


def test_coverage_against_simulation(estimator):
    # At |theta| = half_length the closed interval around an estimate of 0 still covers.
    theta, draws = np.array([0, 0.3, -0.3, 0.31, -0.9]), 100_000
    y = theta + 2 / np.sqrt(50) * np.random.default_rng(1).standard_normal((draws, 1))
    simulated = (np.abs(estimator.rule(y, 0.25) - theta) <= 0.3).mean(axis=0)
    exact = coverage(
        estimator.kind, half_length=0.3, n=50, theta=theta, mu=0.25, sigma=2, **estimator.options
    )
    assert np.all(np.abs(simulated - exact) < 4 * np.sqrt(exact * (1 - exact) / draws))


@pytest.mark.parametrize("mu", [0.05, 0.5, 1.5, 4])
@pytest.mark.parametrize("half_length", [0.1, 0.8, 2, 5])
def test_infimum_against_brute_force(estimator, mu, half_length):
    case = {"half_length": half_length, "n": 4, "mu": mu, "sigma": 2, **estimator.options}
    worst = infimal_coverage(estimator.kind, **case)
    # Coverage jumps at half_length, and a plain grid would miss the limit from the right.
    theta = np.append(np.arange(-2500, 2501) / 100, half_length + 1e-11)
    brute = coverage(estimator.kind, theta=theta, **case).min()
    there = coverage(estimator.kind, theta=worst.theta + 1e-11, **case)
    assert_allclose([brute, there], worst.coverage, rtol=0, atol=1e-9)


def test_infimum_against_the_published_formulas():
    reach, m = np.ix_([0.4, 1, 2.5], [0.3, 1, 3])
    lower = {"lasso": reach + m, "adaptive_lasso": np.hypot(reach, m), "hard": reach}
    for kind, score in lower.items():
        expected = np.maximum(ndtr(reach - m) - ndtr(-score), 0)
        found = infimal_coverage(kind, half_length=reach, n=1, mu=m).coverage
        assert_allclose(found, expected, atol=1e-14)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    n=st.sampled_from([1, 50, 1e12]),
    mu=st.floats(0, 2),
    sigma=st.floats(0.1, 10),
    level=st.floats(0.001, 0.9999),
)
def test_the_shortest_interval_has_exactly_its_level(kind, n, mu, sigma, level):
    half_length = shortest_half_length(kind, n=n, mu=mu, sigma=sigma, level=level)
    worst = infimal_coverage(kind, half_length=half_length, n=n, mu=mu, sigma=sigma)
    assert worst.coverage == pytest.approx(level, abs=1e-8)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_bad_level(level):
    with pytest.raises(InputError, match="level: must be above 0 and below 1"):
        shortest_half_length("hard", n=10, mu=0.1, level=level)


def test_bad_half_length():
    with pytest.raises(InputError, match=r"half_length: .* at least 0"):
        coverage("hard", half_length=-1, n=10, theta=0, mu=0.1)
