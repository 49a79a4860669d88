"""The estimators as the papers write them, apart from the package's own rules."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest


def ols(y, mu):
    return y


def lasso(y, mu):
    return np.sign(y) * np.maximum(np.abs(y) - mu, 0)


def hard(y, mu):
    return np.where(np.abs(y) > mu, y, 0.0)


def adaptive_lasso(y, mu, power=1):
    return lasso(y, mu ** (1 + power) / np.maximum(np.abs(y), 1e-30) ** power)


def scad(y, mu, a=3.7):
    middle = ((a - 1) * y - np.sign(y) * a * mu) / (a - 2)
    return np.where(np.abs(y) <= 2 * mu, lasso(y, mu), np.where(np.abs(y) <= a * mu, middle, y))


def mcp(y, mu, a=3):
    return np.where(np.abs(y) <= a * mu, lasso(y, mu) / (1 - 1 / a), y)


class Estimator(NamedTuple):
    kind: str
    options: dict
    rule: Callable

    def kinks(self, mu):
        """Every y at which the rule may fail to be smooth."""
        a = self.options.get("a", 3.7 if self.kind == "scad" else 3)
        return mu * np.array(sorted({-a, -2, -1, 1, 2, a}))


ESTIMATORS = [
    Estimator(rule.__name__, options, partial(rule, **options))
    for rule, options in [
        *((rule, {}) for rule in (ols, lasso, hard, adaptive_lasso, scad, mcp)),
        (adaptive_lasso, {"power": 0.5}),
        (adaptive_lasso, {"power": 3}),
        (scad, {"a": 2.2}),
        (mcp, {"a": 1.5}),
    ]
]


@pytest.fixture(scope="session", params=ESTIMATORS, ids=lambda e: f"{e.kind}{e.options or ''}")
def estimator(request):
    return request.param


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parents[1] / "data" / "location_model.json").read_text())
