"""A figure's panels, with their titles, shared labels and legend."""

import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simstudy.plot.appearance import GUIDE, style
from simstudy.plot.labels import title

Share = Literal["all", "row", "col", "none"]

# In inches. Margins are fixed, because a layout engine takes longer than drawing the figure.
_WIDTH, _WIDEST_PANEL = 7.0, 3.6
_LEFT, _BOTTOM, _GAP, _LINE, _LETTER = 0.68, 0.48, 0.16, 0.2, 0.068
MAX_COLUMNS = 4


class Sheet(Figure):
    """A figure that pyplot does not know of. `notes` says in sentences what it leaves out."""

    notes: Sequence[str] = ()

    def savefig(self, *args: Any, **options: Any) -> None:
        with style():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


class Panels:
    """A panel for each label of `rows` and `columns` in `shown`, or else the user's `ax`.

    Without `rows`, a long line of columns is wrapped.
    """

    def __init__(
        self,
        shown: xr.Dataset,
        rows: str | None = None,
        columns: str | None = None,
        ax: Axes | None = None,
        sharex: Share = "all",
        sharey: Share = "all",
    ) -> None:
        self._shown, self._rows, self._columns = shown, rows, columns
        self._sizes = {dim: shown.sizes[dim] for dim in (rows, columns) if dim}
        self._own, self._sharex, self._sharey = ax is None, sharex, sharey
        count = math.prod(self._sizes.values())
        self._height = shown.sizes[rows] if rows else -(-count // (MAX_COLUMNS + (count == 5)))
        self._width = -(-count // self._height)
        if ax is not None:
            self.figure: Figure = ax.figure.figure
            self.axes = [ax]
            return
        if not rows and sharex == "col":
            self._sharex = "all"
        self.figure = Sheet()
        grid = self.figure.subplots(
            self._height, self._width, sharex=self._sharex, sharey=sharey, squeeze=False
        )
        self.axes = list(grid.flat[:count])
        for at in range(count, grid.size):
            grid.flat[at].remove()
            grid.flat[at - self._width].tick_params(labelbottom=True)
        for each in self.axes:
            each.xaxis.set_major_locator(
                MaxNLocator(4 if self._width > 2 else 6, steps=[1, 2, 5, 10])
            )
            each.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    def __iter__(self) -> Iterator[tuple[Axes, dict[str, int]]]:
        for ax, index in zip(self.axes, np.ndindex(*self._sizes.values()), strict=True):
            yield ax, dict(zip(self._sizes, index, strict=True))

    def split(self, array: xr.DataArray, *inner: str) -> np.ndarray:
        """The values of `array` with the panels on the first axis, and then the `inner` ones."""
        sizes = {dim: array.sizes.get(dim, self._shown.sizes.get(dim, 1)) for dim in inner}
        values = array.variable.set_dims(self._sizes | sizes).values
        return values.reshape(len(self.axes), *sizes.values())

    @property
    def rightmost(self) -> list[Axes]:
        return [*self.axes[self._width - 1 : -1 : self._width], self.axes[-1]]

    def finish(
        self,
        xlabel: str,
        ylabel: str,
        legend: Mapping[str, Artist] | None = None,
        notes: Sequence[str] = (),
        *,
        right_label: str = "",
        aspect: float = 0.72,
        wide: bool = False,
        below: float = 0.0,
    ) -> Figure:
        """Label the panels. `below` is further room for tick labels, in inches."""
        legend, heading = legend or {}, self._heading()
        if not self._own:
            ax = self.axes[0]
            ax.set(xlabel=xlabel, ylabel=ylabel)
            if heading:
                ax.set_title(heading)
            if legend:
                ax.legend(legend.values(), legend.keys(), fontsize="small")
            return self.figure

        figure = self.figure
        assert isinstance(figure, Sheet)
        figure.notes = list(notes)
        ticks = 0.3 if right_label else 0.0
        right = 0.18 + ticks + 0.12 * bool(right_label) + _LINE * bool(self._rows)
        gap = _GAP + 0.3 * (self._sharey in ("col", "none"))
        room = (_WIDTH - _LEFT - right - gap * (self._width - 1)) / self._width
        panel = room if wide else min(room, _WIDEST_PANEL)
        width = _WIDTH - (room - panel) * self._width
        tall = max(min(panel * aspect, 6.4 / self._height), 0.95)
        between = _GAP + (0 if self._rows else _LINE) + _LINE * (self._sharex in ("row", "none"))
        across = _legend_columns(list(legend), width)
        legend_height = 0.19 * -(-len(legend) // across) + 0.06
        top = 0.08 + legend_height + _LINE * (bool(heading) + bool(self._columns))
        bottom = _BOTTOM + below
        height = top + bottom + tall * self._height + between * (self._height - 1)
        figure.set_size_inches(width, height)
        figure.subplots_adjust(
            _LEFT / width,
            bottom / height,
            1 - right / width,
            1 - top / height,
            gap / panel,
            between / tall,
        )

        centre, middle = (_LEFT + width - right) / 2, (bottom + height - top) / 2
        for x, y, text, angle in [
            (centre, 0.14, xlabel, 0),
            (0.15, middle, ylabel, 90),
            (width - right + ticks + 0.14, middle, right_label, 90),
            (centre, height - legend_height - 0.12, heading, 0),
        ]:
            if text:
                figure.text(x / width, y / height, text, rotation=angle, ha="center", va="center")
        if legend:
            # Matplotlib fills a legend by columns, and people read it by rows.
            names = [name for first in range(across) for name in list(legend)[first::across]]
            handles = [legend[name] for name in names]
            figure.legend(handles, names, loc="upper center", ncols=across, borderaxespad=0.1)
        self._title(int(panel / _LETTER), int(tall / _LETTER), (width - 0.14) / width)
        return figure

    def _title(self, letters_across: int, letters_down: int, edge: float) -> None:
        for ax, where in self:
            if self._columns and not (self._rows and where[self._rows]):
                ax.set_title(
                    title(self._shown, self._columns, where[self._columns], letters_across)
                )
            if self._rows and ax in self.rightmost:
                box = ax.get_position()
                text = title(self._shown, self._rows, where[self._rows], letters_down)
                self.figure.text(
                    edge, (box.y0 + box.y1) / 2, text, rotation=270, ha="center", va="center"
                )
            if not ax.has_data():
                ax.text(0.5, 0.5, "no results", transform=ax.transAxes, ha="center", color=GUIDE)
            # Placing an axis label measures every tick, even if the label is empty.
            ax.xaxis.set_label_coords(0.5, 0)
            ax.yaxis.set_label_coords(0, 0.5)

    def _heading(self) -> str:
        """The labels that all panels share."""
        layout = json.loads(self._shown.attrs.get("layout", "{}"))
        dims = [*layout.get("axes", ()), *["coef"] * (layout.get("coefs") != 1), "interval"]
        return ",  ".join(
            title(self._shown, dim, most=20)
            for dim in dims
            if dim in self._shown.coords and self._shown[dim].ndim == 0
        )


def _legend_columns(names: list[str], width: float) -> int:
    """The most columns that fit, evened out over the rows."""
    letters = [len(re.sub(r"\\[a-z]+", "x", name)) for name in names]
    for rows in range(1, len(names) + 1):
        across = -(-len(names) // rows)
        if sum(0.56 + _LETTER * max(letters[at::across]) for at in range(across)) < width + 0.1:
            return across
    return 1
