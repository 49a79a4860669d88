"""Empirical distribution functions of many series at once, in bounded memory.

A series is one coefficient of one estimator in one cell, over the replicates.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.measures import selection
from simstudy.measures.quantities import Array

# A series of up to POINTS values is sorted whole. Of a longer one the first POINTS are kept and
# the rest are counted against them, so its cdf is exact at points about 1/POINTS apart in
# probability, and on both sides of every atom.
POINTS = 2**19
# Values kept at once. Series that do not fit take further passes.
HELD = 2**23
# With these among the points, no value is ever moved across zero, or onto it.
_AROUND_ZERO = np.finfo(float).tiny * np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True)
class Sorted:
    """Series that are held whole, one to a row, with absent values last."""

    points: Array
    count: Array
    below: Array  # how many values come before each point
    through: Array  # and with the point itself

    def value_at(self, rank: Array) -> Array:
        """The order statistics, counted from 0; NaN for a rank that does not exist."""
        exists = (rank >= 0) & (rank < self.count)
        position = self._position(np.where(exists, rank, 0).astype(np.intp))
        return np.where(exists, np.take_along_axis(self.points, position, axis=1), np.nan)

    def share(self, thresholds: Array) -> Array:
        """The cdf at each row's thresholds."""
        # Bisection on all rows at once: NumPy's searchsorted takes only one.
        low = np.zeros(thresholds.shape, np.intp)
        size = self.points.shape[1]
        for bit in reversed(range(size.bit_length())):
            trial = np.minimum(low + (1 << bit), size)
            low = np.where(np.take_along_axis(self.points, trial - 1, 1) <= thresholds, trial, low)
        return np.where(low > 0, self.through[low - 1], 0) / self.count

    def _position(self, rank: Array) -> Array:
        return rank


class Counted(Sorted):
    """One long series, known at some of its values."""

    def _position(self, rank: Array) -> Array:
        return np.minimum(np.searchsorted(self.through, rank, side="right"), self.through.size - 1)


def distributions(
    blocks: Callable[[], Iterable[Array]], series: int, length: int
) -> Iterator[Sorted]:
    """The distributions of all series, a few rows at a time and in order.

    Each call of `blocks` is a pass over the replicates, in arrays with one row for each series.
    """
    step = max(HELD // min(length, POINTS), 1)
    gather = _sort if length <= POINTS else _count
    for start in range(0, series, step):
        stop = min(start + step, series)
        yield from gather((block[start:stop] for block in blocks()), stop - start, length)


def _sort(blocks: Iterable[Array], series: int, length: int) -> Iterator[Sorted]:
    held, filled = np.empty((series, length)), 0
    for block in blocks:
        held[:, filled : filled + block.shape[1]] = block
        filled += block.shape[1]
    held.sort(axis=1)
    step = max(selection.BLOCK // length, 1)
    for start in range(0, series, step):
        yield _whole(held[start : start + step])


def _whole(points: Array) -> Sorted:
    length = points.shape[1]
    count = np.full((len(points), 1), length)
    short = np.isnan(points[:, -1])
    count[short, 0] -= np.isnan(points[short]).sum(axis=1)
    return Sorted(points, count, np.arange(length), np.arange(1, length + 1))


def _count(blocks: Iterable[Array], series: int, length: int) -> Iterator[Sorted]:
    tallies = [_Tally() for _ in range(series)]
    for block in blocks:
        for tally, row in zip(tallies, block, strict=True):
            tally.add(row[~np.isnan(row)])
    while tallies:
        yield tallies.pop(0).finish()


class _Tally:
    def __init__(self) -> None:
        self.first: list[Array] = []
        self.count = 0
        self.points = np.empty(0)
        # Slot 2i counts the values between points i - 1 and i, slot 2i + 1 those at point i.
        self.slots = np.empty(0, np.int64)

    def add(self, values: Array) -> None:
        room = max(POINTS - self.count, 0)
        self.count += values.size
        if not self.points.size:
            self.first.append(values[:room])
            if self.count <= POINTS:
                return
            self.points = np.unique(np.concatenate([*self.first, _AROUND_ZERO]))
            self.slots = np.zeros(2 * self.points.size + 1, np.int64)
            values, self.first = np.concatenate([*self.first, values[room:]]), []
        rest = np.sort(values)  # sorted keys make the search several times faster
        position = np.searchsorted(self.points, rest)
        np.add.at(self.slots, 2 * position + (self.points.take(position, mode="clip") == rest), 1)

    def finish(self) -> Sorted:
        if not self.points.size:
            return _whole(np.sort(np.concatenate([*self.first, [np.nan]]))[None])
        running = np.cumsum(self.slots)
        return Counted(self.points[None], np.array([[self.count]]), running[:-1:2], running[1::2])
