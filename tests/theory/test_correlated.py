import numpy as np
import pytest
from scipy.stats import ks_2samp

import simstudy
from simstudy import theory

OMEGA = 0.6 ** abs(np.subtract.outer(range(4), range(4)))


def test_the_limit_is_the_lasso_at_huge_n(tmp_path):
    n, size = 10**8, 40_000
    design = {"n": n, "x": {"cov": {"kind": "toeplitz", "rho": 0.6}}, "noise": {"sigma": 2}}
    study = {
        "replicates": size,
        "design": design | {"theta": [3, -1, "1.5/sqrt(n)", 0]},
        "estimators": {"lasso": {"kind": "lasso", "mu": "1.2/sqrt(n)"}},
    }
    cube = simstudy.run(study, out=tmp_path / "a.zarr")
    simulated = np.round(10**4 * (cube.estimate[0] - cube.truth).values, 9)
    limit = theory.knight_fu(OMEGA, nu=[np.inf, -np.inf, 1.5, 0], m=1.2, sigma=2, size=size)
    assert 0.1 < (limit[:, 2] == -1.5).mean() < 0.9
    for j in range(4):
        assert ks_2samp(simulated[:, j], limit[:, j]).pvalue > 1e-4  # about 3.9 standard errors


@pytest.mark.parametrize(
    "bad", [{"cov": -OMEGA}, {"cov": OMEGA[:3]}, {"m": -1}, {"nu": [0, 0, 0, np.nan]}, {"size": 0}]
)
def test_bad_input(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        theory.knight_fu(**{"cov": OMEGA, "nu": [0] * 4, "m": 1} | bad)
