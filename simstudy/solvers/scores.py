"""Judging solutions: squared errors along a path, the choice among them, and optimality."""

import math

from simstudy.solvers.arrays import WIDTH, Floats, Indices, Ints
from simstudy.solvers.gram import own
from simstudy.solvers.jit import kernel
from simstudy.solvers.lanes import any_above, fma, load, magnitude, spread, store


@kernel
def squared_errors(
    paths: Floats,
    factors: Floats,
    means: Floats,
    noise_means: Floats,
    origins: Floats,
    by_rows: bool,
    predictors: Floats,
    noise: Floats,
    errors: Floats,
    live: Indices,
    out: Floats,
) -> None:
    """out[b, m] = the sum of squared errors of paths[b, :, m] on a test sample.

    The sample is its moments (see `moments`) or, `by_rows`, its columns and noise. The lanes run
    along the grid. `errors` holds estimate - origin where that is not 0, then the intercept.
    """
    p = paths.shape[1]
    for b in range(len(paths)):
        x, e, origin = own(predictors, b), noise[b], own(origins, b)
        factor, mean = own(factors, b), own(means, b)
        for at in range(0, paths.shape[2], WIDTH):
            k, intercept = 0, spread(noise_means[b])
            for j in range(p):
                error = fma(load(paths[b, j], at), factor[j], -origin[j])
                if any_above(magnitude(error), 0.0):
                    live[k] = j
                    store(errors[k], 0, error)
                    intercept = fma(-mean[j], error, intercept)
                    k += 1
            if any_above(magnitude(intercept), 0.0):
                live[k] = p
                store(errors[k], 0, intercept)
                k += 1
            if by_rows:
                sums = spread(0.0)
                for i in range(len(e)):
                    residual = spread(-e[i])
                    for m in range(k):
                        residual = fma(x[live[m], i], load(errors[m], 0), residual)
                    sums = fma(residual, residual, sums)
            else:
                sums = spread(0.0)
                for i in range(k):
                    row = x[live[i]]
                    even = fma(0.5 * row[live[i]], load(errors[i], 0), -e[live[i]])
                    odd = spread(0.0)
                    for m in range(0, i - 1, 2):
                        even = fma(row[live[m]], load(errors[m], 0), even)
                        odd = fma(row[live[m + 1]], load(errors[m + 1], 0), odd)
                    if i % 2:
                        odd = fma(row[live[i - 1]], load(errors[i - 1], 0), odd)
                    sums = fma(even + odd, load(errors[i], 0), sums)
                sums = fma(2.0, sums, e[p + 1])
            store(out[b], at, sums)


@kernel
def first_within(criteria: Floats, tie: float, allowance: Floats, chosen: Ints) -> None:
    """The first point whose criterion is within `allowance` of the least, plus the share `tie`."""
    for b in range(len(criteria)):
        least = math.inf
        for value in criteria[b]:
            least = value if value < least else least
        bound = least + tie * abs(least) + own(allowance, b)
        m = 0
        while m < criteria.shape[1] and not criteria[b, m] <= bound:
            m += 1
        chosen[b] = m if m < criteria.shape[1] else 0


@kernel
def geometric(starts: Floats, ratios: Floats, grids: Floats) -> None:
    """Grids that fall from each start to its ratio times that."""
    points = grids.shape[1]
    for b in range(len(starts)):
        step = own(ratios, b) ** (1 / max(points - 1, 1))
        level = starts[b]
        for m in range(points):
            grids[b, m] = level
            level *= step


@kernel
def powers(bases: Floats, exponent: float, out: Floats) -> None:
    """As NumPy's power, whose last bit depends on an element's place in the array."""
    for i in range(len(bases)):
        out[i] = bases[i] ** exponent


@kernel
def violations(
    gradients: Floats,
    diagonals: Floats,
    scales: Floats,
    coef: Floats,
    levels: Floats,
    weights: Floats,
    flat: float,
    bend: float,
    ratio: float,
    out: Floats,
) -> None:
    """The largest violation of the first-order conditions, over sqrt(G_jj) times the size of y.

    The penalty's slope is level w_j up to flat level, falls from there at the rate `bend` to 0,
    and has a ridge term of level ratio |t|. An infinite weight excludes a column.
    """
    for b in range(len(coef)):
        level, worst = own(levels, b), 0.0
        for j in range(coef.shape[1]):
            t, g, w, v = coef[b, j], gradients[b, j], own(weights, b)[j], own(diagonals, b)[j]
            if w == math.inf or v == 0:
                continue
            slope = max(level * w - bend * max(abs(t) - flat * level, 0.0), 0.0)
            slope += level * ratio * abs(t)
            excess = abs(g - math.copysign(slope, t)) if t != 0 else max(abs(g) - slope, 0.0)
            if not excess * excess <= worst * v:
                worst = excess * excess / v
        out[b] = math.sqrt(worst) / scales[b] if scales[b] > 0 else 0.0
