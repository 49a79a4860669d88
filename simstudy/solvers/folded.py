"""SCAD and MCP in one coordinate.

Both have the slope mu up to |t| = flat mu, falling from there at the rate `bend` to 0. With
v = G_jj and z = g_j + v t_j, the best t_j lies in one of four pieces, according to |z| / mu:

    piece 0   up to edge 0    t = 0
    piece 1   up to edge 1    v |t| = |z| - mu
    piece 2   up to edge 2    (v - bend) |t| = |z| - (1 + bend flat) mu
    piece 3   beyond          v |t| = |z|

A coordinate's `code` is its piece, with the sign of t.
"""

import math

from simstudy.solvers.arrays import Floats
from simstudy.solvers.gram import own
from simstudy.solvers.jit import inline, kernel


@inline
def edges(v: float, flat: float, bend: float) -> tuple[float, float, float]:
    if v > bend * (1 + 1e-12):
        return 1.0, 1 + v * flat, v * (flat + 1 / bend)
    if v == 0:
        return math.inf, math.inf, math.inf
    # Piece 2 is concave, so the global minimum jumps over it where pieces 1 (or 0) and 3 tie.
    height = v * (2 * flat + 1 / bend)
    jump = math.sqrt(height) if height < 1 else (1 + height) / 2
    return min(1.0, jump), jump, jump


@inline
def offset(code: int, flat: float, bend: float) -> float:
    """The penalty's derivative in a piece is offset mu - curvature t."""
    piece = abs(code)
    size = 1.0 if piece == 1 else 1 + bend * flat if piece == 2 else 0.0
    return size if code > 0 else -size


@inline
def curvature(code: int, bend: float) -> float:
    return bend if abs(code) == 2 else 0.0


@inline
def first_level(c: Floats, diagonal: Floats, flat: float, bend: float) -> float:
    """The smallest mu at which every coordinate stays at 0, rounded up."""
    top = 0.0
    for j in range(len(c)):
        top = max(top, abs(c[j]) / edges(diagonal[j], flat, bend)[0])
    return top * (1 + 1e-15)


@kernel
def first_levels(c: Floats, diagonals: Floats, flat: float, bend: float, out: Floats) -> None:
    for b in range(len(c)):
        out[b] = first_level(c[b], own(diagonals, b), flat, bend)
