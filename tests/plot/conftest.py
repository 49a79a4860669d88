import pytest

import simstudy

LASSO = {"kind": "lasso", "mu": "n^(-1/3)"}


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    def run(**study):
        out = tmp_path_factory.mktemp("cube") / "study.zarr"
        return simstudy.run(study | {"cluster": "inline"}, out=out).compute()

    return run


@pytest.fixture(scope="session")
def cube(run):
    """Orthogonal, so that exact laws are known for all but `tuned`."""
    return run(
        replicates=3000,
        grid={"n": [25, 100, 400], "gamma": [0, 2]},
        design={"theta": [1, "gamma/sqrt(n)"], "noise": {"kind": "normal", "sigma": 1.5}},
        estimators={"ols": "ols", "lasso": LASSO, "tuned": {"kind": "lasso", "mu": "bic"}},
        intervals=["naive"],
    )


@pytest.fixture(scope="session")
def lines():
    """The lines of an Axes that have a label."""
    return lambda ax, label: [line for line in ax.lines if line.get_label() == label]
