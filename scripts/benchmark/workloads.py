"""The benchmark's workloads, and the ratios over the fastest peer that they should reach."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Workload:
    name: str
    x: str
    n: int
    theta: tuple[float, ...]
    sigma: float
    kind: str
    folds: int  # 0 for mu = n^(-1/3)
    floor: float
    target: float

    @property
    def min_ratio(self) -> float:
        return 0.001 if len(self.theta) < self.n else 0.01

    @property
    def omega(self) -> np.ndarray:
        positions = np.arange(len(self.theta))
        return 0.5 ** abs(np.subtract.outer(positions, positions))

    def study(self, replicates: int) -> dict[str, Any]:
        rule = {"kind": "cv", "folds": self.folds, "min_ratio": self.min_ratio}
        return {
            "replicates": replicates,
            "design": {
                "n": self.n,
                "x": {"kind": self.x, "cov": {"kind": "toeplitz", "rho": 0.5}},
                "theta": self.theta,
                "noise": {"sigma": self.sigma},
            },
            "estimators": {"fit": {"kind": self.kind, "mu": rule if self.folds else "n^(-1/3)"}},
            "cluster": {"workers": 1},
        }


_TINY = ("exact_gram", 200, (3, 1.5, 2 / 200**0.5, 2 / 200**0.5), 1)
_SMALL = ("gaussian", 60, (3, 1.5, 0, 0, 2, 0, 0, 0), 1)
_MEDIUM = ("gaussian", 500, (1,) * 5 + (0,) * 95, 2)
_WIDE = ("gaussian", 100, (1,) * 5 + (0,) * 995, 2)

WORKLOADS = [
    Workload("tiny-fixed", *_TINY, "adaptive_lasso", 0, 100, 300),
    Workload("tiny-cv", *_TINY, "adaptive_lasso", 10, 40, 120),
    Workload("small-lasso", *_SMALL, "lasso", 5, 40, 100),
    Workload("small-scad", *_SMALL, "scad", 5, 12, 30),
    Workload("medium-lasso", *_MEDIUM, "lasso", 10, 4, 10),
    Workload("medium-scad", *_MEDIUM, "scad", 10, 2, 5),
    Workload("wide-lasso", *_WIDE, "lasso", 10, 2, 5),
    Workload("wide-scad", *_WIDE, "scad", 10, 2, 5),
]
