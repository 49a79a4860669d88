"""Reports of a cube as HTML, CSV or LaTeX, and the page that they are set in."""

from simstudy.report.page import Beside, Bullets, Code, Links, Picture, Section, Table, write_page

__all__ = ["Beside", "Bullets", "Code", "Links", "Picture", "Section", "Table", "write_page"]
