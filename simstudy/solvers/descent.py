"""SCAD and MCP: the local minimum that cyclic coordinate descent reaches down a grid.

Two shortcuts leave that point unchanged.

The jump. While descent stays in one pattern (see `pattern`), it lowers a quadratic with the
minimum t*, so it stays inside the ellipsoid (t - t*)' H (t - t*) <= E, E being today's value.
If no coordinate's z can leave its piece anywhere in that ellipsoid, descent converges to t*, and
we go there at once. Otherwise we sweep on, which shrinks E or changes the pattern.

The working set, when G is not formed. A column's g_j moves by at most sqrt(G_jj M), where
M = D'GD and D is the change in t since all g were last computed. Sweeps leave out the columns
that this bound keeps at zero; when it fails, all g are computed again.

Coordinates sit in `slots`, and `order` lists the slots in column order.
"""

import math

from simstudy.solvers.arrays import WIDTH, Flags, Floats, Ints
from simstudy.solvers.folded import curvature, edges, first_level, offset
from simstudy.solvers.gram import add_multiple, clear, combine, entry, multiply, own
from simstudy.solvers.jit import inline, inner, kernel
from simstudy.solvers.lanes import any_above, fma, load, magnitude, store
from simstudy.solvers.pattern import adopt, explained

STEP = 0.001 ** (1 / 99)
# Changes under this share of the size of y are rounding.
ROUNDING = 1e-14
# A column joins the working set when its g is within this share of mu of the threshold.
NEAR = 0.35

# Rows of the workspaces. Those from FULL and SLOT on are by column, the others by slot or member.
T, G, V, EDGE0, EDGE1, EDGE2, INV_V, INV_BENT, G_THEN, FREE_EDGE = range(10)
RESIDUAL, STEPS, CHANGE, SPARE_A, SPARE_B, FULL, FULL_EDGE, FULL_REACH, WORK_ROWS = range(10, 19)
CODE, HELD, MEMBERS, ORDER, COLUMN, COUNTING, SPARE, SLOT, INDEX_ROWS = range(9)


@inline
def seat(work: Floats, index: Ints, s: int, j: int, v: float, flat: float, bend: float) -> None:
    """Put column j, at zero, in slot s."""
    work[EDGE0, s], work[EDGE1, s], work[EDGE2, s] = edges(v, flat, bend)
    work[T, s], work[V, s], work[INV_V, s], work[INV_BENT, s] = 0.0, v, 1 / v, 1 / (v - bend)
    work[FREE_EDGE, s] = work[EDGE0, s]
    index[CODE, s], index[HELD, s], index[COLUMN, s], index[SLOT, j] = 0, 0, j, s


@inner
def screen(
    matrix: Floats,
    diagonal: Floats,
    c: Floats,
    flat: float,
    bend: float,
    mu: float,
    near: float,
    gram: Floats,
    work: Floats,
    index: Ints,
    size: int,
    width: int,
) -> tuple[int, int, float]:
    """Compute every g and choose the working set anew.

    Returns its size, the slots in use, and how far sqrt(M) may grow (negative: no room).
    """
    order, column, slot, full = index[ORDER], index[COLUMN], index[SLOT], work[FULL]
    k = 0
    for position in range(size):
        s = order[position]
        index[SPARE, k], work[SPARE_A, k] = column[s], work[T, s]
        k += work[T, s] != 0
    multiply(matrix, True, index[SPARE], work[SPARE_A], k, work[SPARE_B], full)
    size, free, slack = 0, 0, math.inf
    for j in range(len(matrix)):
        s, g = slot[j], c[j] - full[j]
        gap = (work[FULL_EDGE, j] * mu - abs(g)) * work[FULL_REACH, j]
        if s >= 0 and gap > 1.3 * near * mu and index[CODE, s] == 0 and index[HELD, s] == 0:
            column[s], slot[j], work[FREE_EDGE, s] = -1, -1, math.inf
            free, s = min(free, s), -1
        elif s < 0 and gap < near * mu:
            while free < width and column[free] >= 0:
                free += 1
            if free == len(gram):
                return size, width, -1.0
            s, width = free, max(width, free + 1)
            seat(work, index, s, j, diagonal[j], flat, bend)
            for other in range(width):
                if column[other] >= 0:
                    gram[s, other] = gram[other, s] = entry(matrix, True, j, column[other])
        if s < 0:
            slack = min(slack, gap)
        else:
            order[size], work[G, s], work[G_THEN, s] = s, g, g
            size += 1
    return size, width, slack


@inline
def try_jump(
    gram: Floats,
    flat: float,
    bend: float,
    mu: float,
    inverse: Floats,
    work: Floats,
    index: Ints,
    k: int,
    width: int,
    moved: float,
    slack: float,
) -> tuple[float, float, float, float]:
    """Find the step to t*, and the change that it makes in g.

    Returns E, the largest E at which the jump is safe (negative if t* is off the pattern), M at
    t*, and the squared error that rounding in the inverse would leave in the optimality of t*.
    """
    t, g, v, members, code = work[T], work[G], work[V], index[MEMBERS], index[CODE]
    residual, steps, change = work[RESIDUAL], work[STEPS], work[CHANGE]
    for i in range(k):
        s = members[i]
        residual[i] = g[s] - offset(code[s], flat, bend) * mu + curvature(code[s], bend) * t[s]
    combine(inverse, index[COUNTING], residual, k, k, steps)
    combine(gram, members, steps, k, width, change)
    energy, safe, stretch, error = 0.0, math.inf, 1.0, 0.0
    for i in range(k):
        s, piece = members[i], abs(code[members[i]])
        bent = curvature(piece, bend)
        energy += residual[i] * steps[i]
        moved += steps[i] * (2 * (work[G_THEN, s] - g[s]) + change[s])
        error = max(error, (residual[i] - change[s] + bent * steps[i]) ** 2 * work[INV_V, s])
        stretch += bent * inverse[i, i]  # D'GD is at most `stretch` times D'HD
        z = g[s] - change[s] + v[s] * (t[s] + steps[i])
        z = z if code[s] > 0 else -z
        margin = z - work[EDGE0 + piece - 1, s] * mu
        if piece < 3:
            margin = min(margin, work[EDGE0 + piece, s] * mu - z)
        if margin < 0:
            return 0.0, -1.0, moved, error
        reach = (v[s] - bent) * ((v[s] - bent) * inverse[i, i] - 1)
        if safe * reach > margin * margin:
            safe = margin * margin / reach
    if slack < math.inf:
        safe = min(safe, max(slack - math.sqrt(max(moved, 0.0)), 0.0) ** 2 / stretch)
    for at in range(0, width, WIDTH):
        margins = load(work[FREE_EDGE], at) * mu - magnitude(load(g, at) - load(change, at))
        if not any_above(load(v, at) * (energy * stretch), margins * magnitude(margins)):
            continue
        for s in range(at, min(at + WIDTH, width)):
            margin = work[FREE_EDGE, s] * mu - abs(g[s] - change[s])
            if margin < 0:
                return 0.0, -1.0, moved, error
            if min(energy, safe) * stretch * v[s] > margin * margin:
                reach = explained(
                    inverse, members, k, gram[s], index[COUNTING], work[SPARE_A], work[SPARE_B]
                )
                if safe * reach > margin * margin:
                    safe = margin * margin / reach
    return energy, safe, moved, error


@kernel
def descent_paths(
    matrices: Floats,
    wide: bool,
    diagonals: Floats,
    cs: Floats,
    scales: Floats,
    flat: float,
    bend: float,
    grids: Floats,
    lasts: Ints,
    approach: Flags,
    max_sweeps: int,
    compact: Floats,
    inverse: Floats,
    work: Floats,
    index: Ints,
    paths: Floats,
    converged: Flags,
) -> None:
    """paths[b, :, m] = the solution at grids[b, m], for m up to lasts[b].

    Paths with room for one point get the last. With `approach`, descent walks to the grid in
    steps of STEP from the smallest mu that gives all zeros.
    """
    t, g, v, code = work[T], work[G], work[V], index[CODE]
    order, column, members = index[ORDER], index[COLUMN], index[MEMBERS]
    p = matrices.shape[1]
    for j in range(p):
        index[COUNTING, j] = j
    for b in range(len(cs)):
        matrix, diagonal, c, levels = own(matrices, b), own(diagonals, b), cs[b], own(grids, b)
        gram = compact if wide else matrix
        tolerance = (ROUNDING * scales[b]) ** 2
        size = width = 0 if wide else p
        slack, moved, near, fastest = -1.0 if wide else math.inf, 0.0, 0.0, 0.0
        clear(v, p)
        for j in range(p):
            if not wide:
                seat(work, index, j, j, diagonal[j], flat, bend)
                order[j], g[j] = j, c[j]
            else:
                index[SLOT, j], work[FULL_REACH, j] = -1, 1 / math.sqrt(diagonal[j])
                work[FULL_EDGE, j] = edges(diagonal[j], flat, bend)[0]
                if diagonal[j] > 0:
                    near += NEAR * work[FULL_EDGE, j] * work[FULL_REACH, j] / p
                    fastest = max(fastest, work[FULL_EDGE, j] * work[FULL_REACH, j])

        first = first_level(c, diagonal, flat, bend) if own(approach, b) else 0.0
        mu, m, k, current = max(first, levels[0]), 0, 0, True
        while m <= own(lasts, b):
            previous = mu
            on_grid = m > 0 or mu * STEP <= max(levels[0], first * ROUNDING)
            mu = levels[m] if on_grid else mu * STEP
            slack -= (previous - mu) * fastest
            # `safe` is infinite until the present pattern has been tried at this mu.
            worth_trying, energy, safe, sweeps, jumps = current, 0.0, math.inf, 0, 0
            while True:
                if worth_trying and slack >= 0:
                    energy, safe, then, error = try_jump(
                        gram, flat, bend, mu, inverse, work, index, k, width, moved, slack
                    )
                    if energy <= safe and safe > 0:
                        for i in range(k):
                            t[members[i]] += work[STEPS, i]
                        for at in range(0, width, WIDTH):
                            store(g, at, fma(-1.0, load(work[CHANGE], at), load(g, at)))
                        moved, jumps = then, jumps + 1
                        if error <= tolerance:
                            break
                        if jumps % 2:
                            continue
                        k, current, safe = 0, False, math.inf  # rebuild the drifted inverse
                        for s in range(width):
                            index[HELD, s] = 0
                if sweeps >= max_sweeps:
                    converged[b] = False
                    break
                sweeps += 1

                position, j, largest, switched = 0, -1, 0.0, False
                while True:
                    if wide and (slack < 0 or moved > slack * slack):
                        size, width, slack = screen(
                            matrix,
                            diagonal,
                            c,
                            flat,
                            bend,
                            mu,
                            near,
                            gram,
                            work,
                            index,
                            size,
                            width,
                        )
                        if slack < 0:
                            converged[b] = False
                            break
                        position, moved = 0, 0.0
                        safe = math.inf if safe >= 0 else safe
                        while position < size and column[order[position]] <= j:
                            position += 1
                    if position == size:
                        break
                    s = order[position]
                    position += 1
                    z = g[s] + v[s] * t[s]
                    if abs(z) <= work[EDGE0, s] * mu or v[s] == 0:
                        if code[s] == 0:
                            continue
                        piece, new = 0, 0.0
                    elif abs(z) <= work[EDGE1, s] * mu:
                        piece, new = 1, (z - math.copysign(mu, z)) * work[INV_V, s]
                    elif abs(z) <= work[EDGE2, s] * mu:
                        piece = 2
                        new = (z - math.copysign((1 + bend * flat) * mu, z)) * work[INV_BENT, s]
                    else:
                        piece, new = 3, z * work[INV_V, s]
                    if code[s] != (piece if z > 0 else -piece):
                        code[s], switched = piece if z > 0 else -piece, True
                        work[FREE_EDGE, s] = math.inf if piece else work[EDGE0, s]
                    step, j = new - t[s], column[s]
                    t[s] = new
                    if wide:
                        moved += step * (2 * (work[G_THEN, s] - g[s]) + step * v[s])
                    add_multiple(g, -step, gram[s], width)
                    energy -= (v[s] - curvature(piece, bend)) * step * step
                    largest = max(largest, v[s] * step * step)

                if largest <= tolerance or slack < 0:
                    current &= not switched
                    break
                worth_trying = False
                if switched:
                    current, safe = False, math.inf
                elif current:
                    worth_trying = energy <= safe and safe >= 0
                elif safe >= 0:
                    k, current = adopt(
                        gram, bend, code, order, size, inverse, members, index[HELD], k,
                        index[COUNTING], work[SPARE_A], work[SPARE_B],
                    )  # fmt: skip
                    worth_trying, safe = current, -1.0

            if slack < 0 and not converged[b]:
                break
            if on_grid:
                if paths.shape[2] > 1 or m == own(lasts, b):
                    for position in range(size):
                        s = order[position]
                        paths[b, column[s], min(m, paths.shape[2] - 1)] = t[s]
                m += 1
