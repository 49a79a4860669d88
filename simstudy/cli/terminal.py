"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Columns after the first `labels` are set to the right. Text is never markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, title in enumerate(header):
        table.add_column(Text(title), justify="left" if i < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(each)) for each in row))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)
