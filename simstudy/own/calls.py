"""Calling a user's function for each replicate of a block. Its failures are results."""

import hashlib
import random
import traceback
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# Why replicates failed, by their place in the block.
Failures = dict[int, str]
MAX_MESSAGE = 300
_PACKAGE = str(Path(__file__).parents[1])


class Rejected(Exception):
    """What a function returned cannot be used."""


@dataclass
class Watch:
    """What this process shares with the guard that may be watching it (see `engine.guard`)."""

    # A count of calls, and the caller, replicate and timeout (ms) of the present one.
    beacon: np.ndarray = field(default_factory=lambda: np.zeros(4, np.int64))
    # Calls that are known to crash or hang, by caller and replicate.
    doomed: dict[tuple[int, int], str] = field(default_factory=dict)
    tracebacks: bool = False


WATCH = Watch()
CALLS, CALLER, REPLICATE, TIMEOUT = range(4)


def describe(error: BaseException, whole: bool = False) -> str:
    """An exception in one line, with the place in the user's code; or with its traceback."""
    if isinstance(error, Rejected):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [each for each in frames if not each.filename.startswith((_PACKAGE, "<frozen"))]
    if whole:
        lines = [*frames.format(), *traceback.format_exception_only(error)]
        return "Traceback (most recent call last):\n" + "".join(lines).rstrip()
    text = " ".join(f"{type(error).__name__}: {error}".split())[:MAX_MESSAGE]
    text = text.encode(errors="replace").decode()
    theirs = [each for each in frames if "/lib/python" not in each.filename] or frames
    return (
        f"{text} [{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}]" if theirs else text
    )


@dataclass(frozen=True)
class Caller:
    """One component's calls in one block."""

    owner: str
    purpose: str  # names its random stream, which never depends on the owner
    seed: int
    first: int
    count: int
    timeout: float | None

    def entropy(self, b: int) -> int:
        address = f"{self.seed}/own {self.purpose}/{self.first + b}"
        return int.from_bytes(hashlib.sha256(address.encode()).digest()[:16])

    def rng(self, b: int) -> np.random.Generator:
        return np.random.default_rng(self.entropy(b))

    def begin(self) -> tuple[int, Failures]:
        """The caller's mark for the beacon, and the calls that must not be made."""
        mark = zlib.crc32(self.owner.encode()) + 1
        WATCH.beacon[TIMEOUT] = int(1000 * self.timeout) + 1 if self.timeout else 0
        block = range(self.first, self.first + self.count)
        doomed = {at: why for (who, at), why in WATCH.doomed.items() if who == mark and at in block}
        return mark, {at - self.first: why for at, why in doomed.items()}

    def each(self, call: Callable[[int], None], skip: Collection[int] = ()) -> Failures:
        """call(b) for each place b in the block.

        Seeding the global generators costs more than a small fit, so it is done only for
        functions that have been seen to use them. The caller's own are left as they were.
        """
        outer = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            if self.owner not in _use_globals:
                _seed_globals(0)
                untouched = _global_states()
                failures = self._each(call, skip, seeded=False)
                if _global_states() == untouched:
                    return failures
                _use_globals.add(self.owner)
            return self._each(call, skip, seeded=True)
        finally:
            np.random.set_state(outer[0])  # noqa: NPY002
            random.setstate(outer[1])

    def _each(self, call: Callable[[int], None], skip: Collection[int], seeded: bool) -> Failures:
        (mark, failures), beacon = self.begin(), memoryview(WATCH.beacon)  # type: ignore[arg-type]
        skipped, outer = {*skip, *failures}, beacon[CALLER]
        try:
            for b in range(self.count):
                if b in skipped:
                    continue
                if seeded:
                    _seed_globals(self.entropy(b))
                beacon[REPLICATE], beacon[CALLER] = self.first + b, mark
                beacon[CALLS] += 1
                try:
                    call(b)
                except (Exception, SystemExit) as error:
                    failures[b] = describe(error, WATCH.tracebacks)
        finally:
            beacon[CALLER] = outer
        return failures


_use_globals: set[str] = set()


def _seed_globals(entropy: int) -> None:
    np.random.seed([entropy >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)])  # noqa: NPY002
    random.seed(entropy + 1)


def _global_states() -> tuple[object, ...]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    return np.asarray(words).tobytes(), rest, random.getstate()


def messages(count: int, failures: Failures) -> np.ndarray:
    """As a variable of the cube."""
    texts = np.full(count, "", object)
    for b, text in failures.items():
        texts[b] = text
    return texts
