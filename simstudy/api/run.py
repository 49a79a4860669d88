"""Running a study."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.cube.address import Address, Location
from simstudy.cube.store import CubeStore
from simstudy.engine.borrowed import Borrowed
from simstudy.engine.cluster import Cluster
from simstudy.engine.execute import execute
from simstudy.engine.missing import placed
from simstudy.engine.prepare import layout_of
from simstudy.engine.progress import Progress
from simstudy.errors import under
from simstudy.study.compose import Source
from simstudy.study.study import Study, naming, study_name

if TYPE_CHECKING:
    import xarray as xr


def run(
    study: Source,
    overrides: Iterable[str] = (),
    out: Location | None = None,
    *,
    client: Any = None,
    redo: str | Iterable[str] = (),
    overwrite: bool = False,
    progress: Progress | None = None,
) -> "xr.Dataset":
    """Compute what the cube at `out` lacks of a study, and return the study's part of that cube.

    `study` is a path, a packaged name or a dict, and `overrides` are `key=value` texts as on the
    command line. `out` is a path or an fsspec URL, by default results/NAME.zarr. `client` is a Dask
    client to use in place of the study's `cluster`; it is left open. `redo` names estimators to
    recompute, and `overwrite` starts again.
    """
    loaded, name = Study.load(study, _listed(overrides)), study_name(study)
    address = Address.of(default_out(study) if out is None else out)
    with naming(study):
        with under("cluster"):
            cluster = Cluster.resolve(loaded.cluster) if client is None else Borrowed.of(client)
        cube = execute(
            loaded, name, address, cluster, progress or Progress(), _listed(redo), overwrite
        )
    return _asked_for(loaded, cube)


def default_out(study: Source) -> Path:
    return Path("results", f"{study_name(study)}.zarr")


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _asked_for(study: Study, cube: CubeStore) -> "xr.Dataset":
    from simstudy.cube.reader import dataset

    shape = [len(labels) for labels in cube.layout.axes.values()]
    hidden = {layer: np.ones(shape, bool) for layer in study.layers}
    for position, cell in placed(study, cube.layout).items():
        for layer in cell.layers:
            hidden[layer][position] = False
    result, wanted = dataset(cube.address, hidden), layout_of(study)
    for dim, labels in wanted.labels.items():
        ordered = labels if isinstance(labels[0], str) else sorted(labels)
        stored = {label: i for i, label in enumerate(result[dim].values.tolist())}
        if list(stored) != ordered:  # by position, since `sel` takes switches for a mask
            result = result.isel({dim: [stored[label] for label in ordered]})
            result = result.assign_coords({dim: np.array(ordered, wanted.coordinate(dim).dtype)})
    result = result.assign_coords(estimator_kind=("estimator", wanted.coordinate("estimator_kind")))
    result = result[
        wanted.results + [name for name in result if name in wanted.facts or name == "truth"]
    ]
    return result.isel(replicate=slice(study.replicates))
