"""A file's cells by column, whatever its format, before they are read as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import InputError

MAX_CELLS = 10_000_000


@dataclass
class Column:
    name: str | None  # "" is a gap in the header; None is a file without a header
    place: int  # from 1
    cells: Any  # a list of texts and numbers, or an array

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.place}"


@dataclass
class Sheet:
    columns: list[Column]
    rows: Sequence[int]  # each row's number in the file, from 1
    comma_separated: bool = False

    def at(self, column: Column, index: int) -> str:
        return f"row {self.rows[index]}, {column}"


def require_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"it has over {MAX_CELLS:,} cells, which is the limit; save a part of it")
