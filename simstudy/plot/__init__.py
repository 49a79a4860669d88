"""Figures of a cube. Each takes any selection of one, accepts `ax=` and returns the Figure."""

from simstudy.plot.appearance import colors, look, style
from simstudy.plot.distributions import distribution, qq
from simstudy.plot.scaled import exact_law
from simstudy.plot.spikes import law

__all__ = ["colors", "distribution", "exact_law", "law", "look", "qq", "style"]
