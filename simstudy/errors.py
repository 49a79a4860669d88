"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The command line prints it without a traceback and exits with status 2."""

    def __init__(self, problem: str, key: str = "") -> None:
        super().__init__(problem, key)
        self.problem, self.key = problem, key

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


class RunError(RuntimeError):
    """Good input that could not be run. The command line prints it and exits with status 1."""


@contextmanager
def under(key: str) -> Iterator[None]:
    """Put `key` in front of the dotted key of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, f"{key}.{error.key}".strip(".")) from None


def unknown(what: str, name: object, valid: Iterable[object]) -> str:
    """Say that `name` is not a valid `what`, with the nearest valid name."""
    names = [str(each) for each in valid]
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    listing = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"unknown {what} {name!r}{hint} Valid: {listing or 'none here'}"
