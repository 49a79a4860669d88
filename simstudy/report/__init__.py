"""Reports of a cube as HTML, CSV or LaTeX, and the page that they are set in."""

from simstudy.report.page import Beside, Bullets, Code, Links, Picture, Section, Table, write_page
from simstudy.report.write import write_report

__all__ = [
    "Beside",
    "Bullets",
    "Code",
    "Links",
    "Picture",
    "Section",
    "Table",
    "write_page",
    "write_report",
]
