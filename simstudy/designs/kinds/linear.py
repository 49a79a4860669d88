import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from simstudy.components import Count, to_integer, to_number
from simstudy.designs import drawn
from simstudy.designs.design import Design
from simstudy.designs.noise import Heteroscedastic, Noise
from simstudy.designs.predictors import Predictors
from simstudy.designs.sample import Sample
from simstudy.designs.streams import Streams
from simstudy.designs.theta import Sparse, Theta
from simstudy.errors import InputError, under
from simstudy.scope import Scope
from simstudy.solvers.arrays import Floats

MAX_N = 10**12
MAX_GRAM = 3000


class Linear(Design):
    """y = X theta + noise, with `n` rows."""

    kind = "linear"
    x: Predictors = "exact_gram"  # type: ignore[assignment]
    theta: Theta
    noise: Noise = "normal"  # type: ignore[assignment]
    n: Annotated[Count, Field(le=MAX_N)] = "n"  # type: ignore[assignment]

    @classmethod
    def offer_names(cls, written: Mapping[str, Any], scope: Scope) -> None:
        theta, noise = written.get("theta", 0), written.get("noise")
        options = dict(theta) if isinstance(theta, Mapping) else {}
        level = dict(noise) if isinstance(noise, Mapping) else {}

        def n() -> int:
            if "n" not in written:
                raise InputError("give the sample size, as design.n or as the grid's n")
            return to_integer(written["n"], scope)

        def p() -> int:
            if "p" in options:
                return to_integer(options["p"], scope)
            values = options.get("values", theta)
            return len(values) if isinstance(values, list) else 1

        def s() -> int:
            if "s" in options:
                return to_integer(options["s"], scope)
            return int(np.count_nonzero(Theta.resolve(theta, scope).vector()))

        def sigma() -> float:
            if level.get("snr") is not None:
                return cls.resolve({k: v for k, v in written.items() if k != "kind"}, scope).sigma
            return 1.0 if level.get("sigma") is None else to_number(level["sigma"], scope)

        for rule in (n, p, s, sigma):
            scope.offer(rule.__name__, rule)

    def names(self) -> dict[str, float]:
        s = self.theta.s if isinstance(self.theta, Sparse) else np.count_nonzero(self.vector)
        return {"n": self.n, "p": self.p, "s": int(s), "sigma": self.sigma}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        with under("x"):
            self.x.check(self.n, self.p)
            with under("cov"):
                self.x.cov.factor(self.p)
        self.check_size(self.n)
        if MAX_GRAM < self.p <= self.n:
            raise InputError(f"with n >= p, the limit on p is {MAX_GRAM}; lower it", "theta")
        if self.noise.snr is not None and self.null_error == 0:
            raise InputError("theta is 0, so no noise has this snr; give `sigma`", "noise.snr")
        if isinstance(self.noise, Heteroscedastic) and self.location:
            raise InputError(
                "the location model's predictor is constant, so the noise cannot vary with it; "
                "use `x: gaussian`",
                "noise",
            )
        return self

    def check_size(self, n: int) -> None:
        if drawn.needs_rows(self.noise, n, self.p):
            drawn.require_rows(n, self.p, f"{self.noise.kind} noise at n = {n}")

    @cached_property
    def vector(self) -> Floats:
        return self.theta.vector()

    @property
    def p(self) -> int:
        return len(self.vector)

    @property
    def coefficients(self) -> int:
        return self.p

    @property
    def random_truth(self) -> bool:
        return self.theta.random

    @property
    def location(self) -> bool:
        return self.x.exact and self.p == 1

    def omega(self, columns: np.ndarray) -> Floats:
        return self.x.cov.entries(self.p, columns, columns)

    @cached_property
    def null_error(self) -> float:
        """theta' Omega theta; for a random theta, its mean."""
        p, cov = self.p, self.x.cov
        if isinstance(self.theta, Sparse) and self.theta.random:
            every, s = np.arange(p), self.theta.s
            trace = sum(cov.entries(p, part, part).trace() for part in _parts(every))
            total = sum(cov.entries(p, part, every).sum() for part in _parts(every))
            pairs = s * (s - 1) / max(p * (p - 1), 1)
            return float(self.theta.value**2 * (s / p * trace + pairs * (total - trace)))
        support = np.flatnonzero(self.vector)
        return math.fsum(
            (self.vector[part, None] * cov.entries(p, part, support) * self.vector[support]).sum()
            for part in _parts(support)
        )

    @cached_property
    def sigma(self) -> float:
        if self.noise.snr is not None:
            return math.sqrt(self.null_error / self.noise.snr)
        assert self.noise.sigma is not None
        return self.noise.sigma

    def facts(self) -> dict[str, float | Floats]:
        unit, support = self.sigma / math.sqrt(self.n), np.flatnonzero(self.vector)
        ols = np.sqrt(self.x.cov.factor(self.p).inverse_diagonal)
        oracle = np.zeros(self.p)
        if len(support) == self.p:
            oracle = ols
        elif self.random_truth or len(support) > MAX_GRAM:
            oracle[:] = np.nan
        else:
            oracle[support] = np.sqrt(np.linalg.inv(self.omega(support)).diagonal())
        facts: dict[str, float | Floats] = {
            "sample_size": self.n,
            "noise_sd": self.sigma,
            "null_error": self.null_error,
            "oracle_sd": unit * oracle,
            "ols_sd": unit * ols,
        }
        return facts if self.random_truth else facts | {"truth": self.vector}

    def draw(self, seed: int, first: int, count: int) -> Sample:
        # Theta, sigma and the covariance are not in the address: cells share their draws.
        streams = Streams(f"{seed}/n={self.n}/p={self.p}", first, count)
        return drawn.draw(self.x, self.noise, self.sigma, self.n, self.theta.draw(streams), streams)

    def cost_note(self) -> str:
        return "" if self.noise.kind == "normal" else f"{self.noise.kind} noise is drawn row by row"

    def footprint(self) -> int:
        return self.numbers(self.n, drawn.needs_rows(self.noise, self.n, self.p))

    def numbers(self, n: int, rows: bool) -> int:
        """The footprint of a sample of n, with its rows or without."""
        q = self.p + 2
        return (2 if self.x.shared else q) * (2 * min(q, n) + n * rows)


def _parts(indices: np.ndarray) -> list[np.ndarray]:
    """Pieces small enough to take rows of Omega for."""
    return [indices[start : start + 500] for start in range(0, len(indices), 500)]
