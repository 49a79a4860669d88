"""Slow, obvious versions of what the kernels do. They share no code with simstudy."""

import numba
import numpy as np

STEP = 0.001 ** (1 / 99)


def regression(seed, n, p, rho=0.5, sigma=1.0, s=3):
    rng = np.random.default_rng(seed)
    omega = rho ** abs(np.subtract.outer(np.arange(p), np.arange(p)))
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(omega).T
    theta = np.zeros(p)
    theta[: min(s, p)] = rng.choice([-1, 1], min(s, p)) * rng.uniform(0.5, 3, min(s, p))
    return X, X @ theta + sigma * rng.standard_normal(n), theta


def prepared(X, y, intercept, standardize):
    """X and y as the penalty sees them, and a function that takes a solution back."""
    mean, y_mean = (X.mean(axis=0), y.mean()) if intercept else (np.zeros(X.shape[1]), 0.0)
    scale = np.sqrt(((X - mean) ** 2).mean(axis=0)) if standardize else np.ones(X.shape[1])
    scale[scale < 1e-14 * (abs(mean) + 1e-300)] = np.inf
    return (X - mean) / scale, y - y_mean, lambda t: (t / scale, y_mean - mean @ (t / scale))


def slope(kind, size, mu, a=None, l1_ratio=0.5, weights=1.0):
    if kind == "scad":
        return np.where(size <= mu, mu, np.maximum(a * mu - size, 0) / (a - 1))
    if kind == "mcp":
        return np.maximum(mu - size / a, 0)
    share = {"lasso": 1.0, "ridge": 0.0, "elastic_net": l1_ratio}[kind]
    return mu * (share * weights + (1 - share) * size)


def violation(X, y, t, kind, mu, **options):
    """The worst first-order condition, relative to |x_j| |y| / n."""
    g = X.T @ (y - X @ t) / len(y)
    pull = slope(kind, abs(t), mu, **options)
    excess = np.where(t == 0, np.maximum(abs(g) - pull, 0), abs(g - np.sign(t) * pull))
    size = np.linalg.norm(X, axis=0) * np.linalg.norm(y) / len(y)
    return (excess[size > 0] / size[size > 0]).max()


@numba.njit
def _penalty(size, mu, a, scad):
    if size >= a * mu:
        return (a + 1 if scad else a) * mu * mu / 2
    if not scad:
        return mu * size - size * size / (2 * a)
    return mu * size if size <= mu else (2 * a * mu * size - size * size - mu * mu) / (2 * (a - 1))


@numba.njit
def _coordinate(z, v, mu, a, scad):
    """The global minimum in one coordinate, from all its candidates."""
    size, best, least = abs(z), 0.0, 0.0
    bend, lift = (1 / (a - 1), a * mu / (a - 1)) if scad else (1 / a, mu)
    if v > bend + 1e-12:  # convex: comparing values would lose half the digits
        if size <= mu:
            return 0.0
        if scad and size <= mu * (1 + v):
            return np.sign(z) * (size - mu) / v
        return np.sign(z) * (size - lift) / (v - bend) if size <= a * mu * v else z / v
    for t in (min(max((size - mu) / v, 0.0), mu) if scad else 0.0, max(size / v, a * mu)):
        value = v * t * t / 2 - size * t + _penalty(t, mu, a, scad)
        if value < least:
            best, least = t, value
    return np.sign(z) * best


@numba.njit
def _descend(gram, c, grid, a, scad):
    t, g, path = np.zeros(len(c)), c.copy(), np.zeros((len(grid), len(c)))
    top = np.abs(c).max()
    for m, mu in enumerate(grid):
        change = 1.0
        while change > 5e-14:
            change = 0.0
            for j in range(len(c)):
                step = _coordinate(g[j] + gram[j, j] * t[j], gram[j, j], mu, a, scad) - t[j]
                if step != 0:
                    t[j] += step
                    change = max(change, abs(step) * gram[j, j] / top)
                    for i in range(len(c)):
                        g[i] -= step * gram[j, i]
        for j in range(len(c)):
            path[m, j] = t[j]
    return path


def descent(X, y, grid, kind, a):
    """Cyclic coordinate descent with warm starts: a row for each mu."""
    return _descend(X.T @ X / len(y), X.T @ y / len(y), np.array(grid, float), a, kind == "scad")


def steps_down_to(X, y, mu):
    """The grid by which a fixed mu is reached, for columns of mean square 1."""
    grid = [abs(X.T @ y).max() / len(y) * (1 + 1e-12)]
    while grid[-1] * STEP > mu:
        grid.append(grid[-1] * STEP)
    return [*grid, mu]


def lasso(X, y, mu, weights=None):
    from sklearn.linear_model import lars_path

    weights = np.ones(X.shape[1]) if weights is None else weights
    path = lars_path(X / weights, y, method="lasso", alpha_min=0, max_iter=5000)
    rows = path[2] / weights[:, None]
    return np.array([np.interp(mu, path[0][::-1], row[::-1]) for row in rows])


def largest_tied(errors, allowance=0.0):
    """The first of a falling grid's points that is tied with the best."""
    return np.flatnonzero(errors <= errors.min() + 1e-10 * abs(errors.min()) + allowance)[0]


def cross_validate(X, y, path, labels, rule="min"):
    """`path(X, y)` gives a (coefficients, intercept) pair for each mu. Returns the chosen index."""
    squares = []
    for label in np.unique(labels):
        test = labels == label
        fits = path(X[~test], y[~test])
        squares.append(np.array([(y[test] - X[test] @ t - b) ** 2 for t, b in fits]))
    errors = np.hstack(squares).mean(axis=1)
    best = largest_tied(errors)
    spread = np.std([each[best].mean() for each in squares], ddof=1) / np.sqrt(len(squares))
    return best if rule == "min" else largest_tied(errors, spread)


def consecutive(n, folds):
    return np.array([next(k for k in range(folds) if i < n * (k + 1) // folds) for i in range(n)])
