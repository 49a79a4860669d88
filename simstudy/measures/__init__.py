"""From a cube to summaries, each with its Monte-Carlo error."""

from simstudy.measures.own import vectorized
from simstudy.measures.summary import available, compare, summarize

__all__ = ["available", "compare", "summarize", "vectorized"]
