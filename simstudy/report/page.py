"""An HTML page of paragraphs, figures and tables. All text is escaped."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.report.files import Location, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Figures are shown larger than in print, since a screen has fewer dots.
_PIXELS_PER_INCH = 128


class Picture:
    """A Matplotlib figure, which is embedded; or the path of an image, relative to the page.

    The caption ends with what the figure says that it left out.
    """

    def __init__(self, image: "Figure | str", caption: str = "") -> None:
        self.caption, self.notes = caption, " ".join(getattr(image, "notes", ()))
        self.source = image if isinstance(image, str) else _embedded(image)
        self.width = 0 if isinstance(image, str) else round(image.get_figwidth() * _PIXELS_PER_INCH)


@dataclass
class Table:
    """The first `labels` columns are set to the left, and the rest, as numbers, to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    labels: int = 1


@dataclass
class Bullets:
    """Sentences; or pairs of a lead, set in bold, and a sentence."""

    entries: Sequence[str | tuple[str, str]]


@dataclass
class Code:
    text: str


@dataclass
class Links:
    """For each text, a path relative to the page."""

    targets: dict[str, str]


@dataclass
class Beside:
    """Two columns, the left one narrower."""

    left: Sequence["Block"]
    right: Sequence["Block"]


Block = str | Picture | Table | Bullets | Code | Links | Beside


@dataclass
class Section:
    """A heading and its blocks. A string is a paragraph."""

    title: str
    blocks: Sequence[Block]


def write_page(path: Location, title: str, sections: Sequence[Section], subtitle: str = "") -> Path:
    """Write one HTML file that needs no network. Sections without blocks are left out."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["form"] = lambda block: type(block).__name__
    templates.filters["anchor"] = lambda text: re.sub(r"\W+", "-", text.lower()).strip("-")
    html = templates.get_template("page.jinja").render(
        title=title, subtitle=subtitle, sections=[each for each in sections if each.blocks]
    )
    with replacing(path) as file:
        file.write(html)
    return Path(path)


def _embedded(figure: "Figure") -> str:
    """As an image rather than inline SVG, so that the ids of two figures cannot clash."""
    from simstudy.plot import style

    image = io.BytesIO()
    with style():
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
        )
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
