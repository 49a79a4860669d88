from math import inf, log, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.errors import InputError
from simstudy.expressions import evaluate
from simstudy.theory import Regime, law, limit, regime

# Points that avoid every atom and kink of the limits below.
X = np.arange(-6, 6, 0.25) + 0.11

# (theta, mu, n): n is large enough to show the limit, and small enough for floats to hold b.
SEQUENCES = [
    ("1/sqrt(n)", "2/sqrt(n) + 1/n", 1e20),
    ("-1", "2/sqrt(n)", 1e20),
    ("1/sqrt(n)", "1/n", 1e20),
    ("0", "n^(-1/3)", 1e30),
    ("-2/sqrt(n)", "n^(-1/3)", 1e30),
    ("n^(-2/5)", "n^(-1/5)", 1e30),
    *((f"{zeta}*mu", "n^(-1/5)", 1e30) for zeta in (0.5, -1.25, 2.5, -3.5, 5)),
    *(
        (f"{side}*({a}*mu - {b})", "n^(-1/5)", 1e24)
        for a in (1, 3, 3.7)
        for side, b in ((1, "0.8/sqrt(n)"), (-1, "-1.5/sqrt(n)"))
    ),
    *((f"{a}*mu {sign} n^(-2/5)", "n^(-1/10)", 1e24) for a in (1, 3.7) for sign in "+-"),
    ("1", "n^(-1/3)", 1e90),
    ("-0.5", "n^(-1/4)", 1e90),
    ("1", "n^(-1/10)", 1e90),
    ("0.3", "0.2", 1e20),
]


@pytest.mark.parametrize(("theta", "mu", "n"), SEQUENCES)
def test_limits_agree_with_the_finite_sample_law(estimator, theta, mu, n):
    found = limit(estimator.kind, theta=theta, mu=mu, sigma=1.5, **estimator.options)
    mu_n = evaluate(mu, {"n": n})
    theta_n = evaluate(theta, {"n": n, "mu": mu_n})
    exact = law(estimator.kind, n=n, theta=theta_n, mu=mu_n, sigma=1.5, **estimator.options)
    assert_allclose(found.sqrt_n.cdf(X), exact.cdf(X), atol=2e-3)
    assert_allclose(found.sqrt_n.pdf(X), exact.pdf(X), atol=2e-3)
    assert_allclose(found.inverse_mu.cdf(X), exact.cdf(X * sqrt(n) * mu_n), atol=2e-3)
    assert found.sqrt_n.escaped == pytest.approx(1 - exact.between(-30, 30), abs=2e-3)


@pytest.mark.parametrize(
    ("theta", "mu", "limits", "form", "words"),
    [
        ("1/sqrt(n)", "n^(-1/3)", (inf, 1, 0, inf), "point", "all mass at -1"),
        ("n^(-1/5)", "n^(-1/5)", (inf, inf, 1, inf), "escape", "all mass escapes to -inf"),
        ("-2*n^(-1/6)", "n^(-1/3)", (inf, -inf, -inf, -0.5), "normal", "mean 0.5"),
        (0, "n^(-1/3)", (inf, 0, 0, None), "point", "all mass at 0"),
        ("1/sqrt(n)", "2/sqrt(n)", (2, 1, 0.5, 4), "finite_sample", "mass 0.84 at -1"),
        (1, 0, (0, inf, None, 0), "normal", "mean 0 "),
        ("(-1)^n/n", "n^(-1/3)", (inf, 0, 0, None), "point", "all mass at 0"),
    ],
)
def test_the_adaptive_lassos_cases(theta, mu, limits, form, words):
    found = limit("adaptive_lasso", theta=theta, mu=mu)
    assert (found.m, found.nu, found.zeta, found.r) == limits
    assert found.sqrt_n.form == form
    assert words in str(found.sqrt_n)


def test_floats_stand_for_the_fractions_that_were_meant():
    theta = "(3 + 7/10)*n^(1/6 - 1/2) - 2/sqrt(n)"
    found = limit("scad", theta=theta, mu="n^-gamma", names={"gamma": 1 / 3})
    assert (found.zeta, found.b, found.sqrt_n.form) == (3.7, 2, "boundary")


def test_the_oracle_condition_follows_the_power():
    case = {"theta": 1, "mu": "n^(-1/5)"}
    assert not limit("adaptive_lasso", **case).regime.oracle
    assert limit("adaptive_lasso", power=2, **case).regime.oracle


@pytest.mark.parametrize(
    ("mu", "name", "m", "oracle"),
    [
        (0, "conservative", 0, False),
        ("sigma*sqrt(2*log(p)/n)", "conservative", pytest.approx(2 * sqrt(2 * log(8))), False),
        ("n^(-0.1 - 0.2 - 0.2)", "conservative", 1, False),
        ("min(1, 3/sqrt(n))", "conservative", 3, False),
        ("floor(n^(1/3))/n^(5/6)", "conservative", 1, False),
        ("max(1/n, n^(-1/3))", "consistent", inf, True),
        ("sqrt(log(n)/n)", "consistent", inf, True),
        ("n^(-1/4)/log(n)", "consistent", inf, True),
        ("n^(-1/4)", "consistent", inf, False),
        (0.1, "inconsistent", inf, False),
    ],
)
def test_regimes(mu, name, m, oracle):
    found = regime(mu, sigma=2, p=np.int64(8), n=50, errors="heavy")
    assert found == Regime(name, m, oracle)
    assert str(found).startswith(name)


@pytest.mark.parametrize(
    ("mu", "message"),
    [
        ("(2 + (-1)^n)/sqrt(n)", "no limit"),
        ("(n % 3)/sqrt(n)", "no limit"),
        ("(sqrt(n) - floor(sqrt(n)))/n^(1/3)", "no limit"),
        ("1/n^2 - 1/n", "negative at large n"),
        ("sqrt(1 - n)/n^2", "finite real numbers"),
        ("1/0", "finite real numbers"),
        ("n > 3", "finite real numbers"),
        (np.nan, "must be finite"),
        ("9^9^9^9", "too large"),
        ("sigm/n", "did you mean 'sigma'"),
        ({"kind": "cv"}, "a number or an expression"),
        ("sqrt('1/n')", "quoted text"),
        ("sqrt(label)", "label: must be a number"),
    ],
)
def test_bad_tuning_sequences(mu, message):
    with pytest.raises(InputError, match=message):
        regime(mu, sigma=1, label="1/n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"theta": "(-1)^n/sqrt(n)"}, r"sqrt\(n\) theta = .* no limit"),
        ({"theta": "(2 + (-1)^n)*mu"}, "theta / mu = .* no limit"),
        ({"theta": "mu + (-1)^n/sqrt(n)"}, r"a mu - \|theta\|.* no limit"),
        ({"sigma": [1, 2]}, "single values"),
    ],
)
def test_bad_limits(change, message):
    with pytest.raises(InputError, match=message):
        limit("hard", **{"theta": 1, "mu": "n^(-1/3)"} | change)
