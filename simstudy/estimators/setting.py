"""What an estimator may know of its data before there are any."""

from dataclasses import dataclass, replace

from simstudy.designs import drawn
from simstudy.designs.design import Design
from simstudy.designs.kinds.linear import Linear
from simstudy.designs.levels import SLICES
from simstudy.designs.sample import Folds
from simstudy.errors import InputError


@dataclass(frozen=True)
class Setting:
    n: int
    p: int
    design: Linear | None = None  # none for a single data set
    in_fold: bool = False

    @staticmethod
    def of(design: Design) -> "Setting":
        if not isinstance(design, Linear):
            raise InputError(f"this kind fits a linear design, not {design.kind!r}")
        return Setting(design.n, design.p, design)

    def training(self, n: int) -> "Setting":
        return replace(self, n=n, in_fold=True)

    def require_tall(self, intercept: bool, what: str, cure: str) -> None:
        # The location model is defined from n = 1 on.
        if self.p + intercept > self.n or self.n == self.p > 1:
            rows = f"a training fold has {self.n} rows" if self.in_fold else f"n = {self.n}"
            raise InputError(f"{what} needs p < n, but p = {self.p} and {rows}; {cure}")

    def reads_rows(self, folds: Folds) -> bool:
        """Whether these folds need rows that the design would not draw otherwise."""
        if self.design is None or drawn.needs_rows(self.design.noise, self.design.n, self.p):
            return False
        return self.in_fold or not isinstance(folds, int) or SLICES % folds != 0

    def require_rows(self, reason: str) -> None:
        drawn.require_rows(self.n, self.p, reason)

    def require_sample(self, n: int | None) -> None:
        if self.design and n:
            self.design.x.check(n, self.p)
            self.design.check_size(n)

    def split_footprint(self, folds: Folds) -> int:
        if self.design is None:
            return 0
        if self.reads_rows(folds):
            return 3 * self.design.numbers(self.n, True)
        if drawn.needs_rows(self.design.noise, self.design.n, self.p):
            return 2 * self.design.numbers(self.n, False)
        return 2 * SLICES * self.design.numbers(self.n, False)

    def sample_footprint(self, n: int | None) -> int:
        if self.design is None:
            return 0
        size = n or self.n
        return self.design.numbers(size, drawn.needs_rows(self.design.noise, size, self.p))
