import pytest

from simstudy.cube import layout


@pytest.fixture
def out(tmp_path):
    return tmp_path / "cube.zarr"


@pytest.fixture
def small_tiles(monkeypatch):
    """A cube created in this process has a tile for each cell and 64 replicates, for life."""
    monkeypatch.setattr(layout, "MAX_ROWS", 64)
