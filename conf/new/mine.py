"""Your estimator. After an edit, run the study again with `--redo mine`."""

import numpy as np


def shrink(X, y, cutoff=2.0):
    """Least squares, shrunk smoothly towards 0 where its t statistic is small.

    X and y are one replicate's data, and `cutoff` comes from study.yaml. Further parameters named
    rng, truth, sigma, folds or validation would be filled in for you.
    """
    n, p = X.shape
    inverse = np.linalg.inv(X.T @ X)
    ols = inverse @ (X.T @ y)
    se = np.sqrt(np.sum((y - X @ ols) ** 2) / (n - p) * inverse.diagonal())
    weight = np.maximum(1 - (cutoff * se / ols) ** 2, 0)
    # The coefficients alone would do. Any further number is stored and summarized too.
    return {"estimate": weight * ols, "se": se, "mean_weight": weight.mean()}
