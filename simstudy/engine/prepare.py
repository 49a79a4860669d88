"""Making a cube ready for a study: creating it, or checking and growing the one that is there.

Every step can be repeated after a kill. Arrays grow first; the attributes, which readers go by,
change last.
"""

import json
import platform
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from simstudy.cube import tiles
from simstudy.cube.layout import Layout
from simstudy.cube.schema import Layer
from simstudy.cube.store import Address, CubeStore, DamagedChunk
from simstudy.designs.streams import DRAWS
from simstudy.engine.missing import placed
from simstudy.errors import InputError, unknown
from simstudy.study import history
from simstudy.study.stored import stored_studies
from simstudy.study.study import Study

PACKAGES = ("simstudy", "numpy", "scipy", "numba", "dask", "xarray", "zarr")


def layout_of(study: Study) -> Layout:
    cells = [cell for cell in study.cells.values() if cell.design]
    always = ["estimate", "model_error"] + ["seconds"] * study.timing
    estimators: dict[str, dict[str, None]] = {
        name: dict.fromkeys(always) for name in study.estimators
    }
    intervals: dict[str, dict[str, None]] = {name: {} for name in study.intervals}
    kinds: dict[str, set[str]] = {name: set() for name in study.estimators}
    for cell in cells:
        for name, estimator in cell.estimators.items():
            estimators[name] |= dict.fromkeys(estimator.variables)
            kinds[name].add(estimator.kind)
        for layer, interval in cell.intervals.items():
            intervals[str(layer.interval)] |= dict.fromkeys(interval.variables)
    return Layout(
        axes={name: list(axis) for name, axis in study.axes.items()},
        replicates=study.replicates,
        coefs=max(cell.design.coefficients for cell in cells if cell.design),
        random_truth=any(cell.design.random_truth for cell in cells if cell.design),
        kinds={name: each.pop() if len(each) == 1 else "" for name, each in kinds.items()},
        estimators={name: list(each) for name, each in estimators.items()},
        intervals={name: list(each) for name, each in intervals.items()},
    )


def prepare(
    study: Study, name: str, address: Address, redo: Collection[str], overwrite: bool
) -> CubeStore:
    """Raises InputError before it changes anything."""
    for absent in set(redo) - study.estimators.keys():
        raise InputError(unknown("estimator", absent, study.estimators), "--redo")
    wanted = layout_of(study)
    old, attributes = CubeStore.open(address) if address.occupied() else (None, {})
    if old is None or overwrite:
        cube = CubeStore(address, wanted.chunked())
        attributes = _attributes(name, [study], {})
        address.empty()
        cube.create(attributes)
        cube.make_room(_facts(cube.layout, [study]))
        cube.commit(attributes)
        return cube

    if attributes["draws"] != DRAWS:
        raise InputError(
            f"{address} was drawn by another version of simstudy, so it can be read but not "
            f"extended. {history.ELSEWHERE}"
        )
    # Resolving many cells takes time, so the same study is not read twice.
    stored = [
        study if each.model_dump() == study.model_dump() else each
        for each in stored_studies(attributes)
    ]
    earlier = [history.without(each, redo) for each in stored]
    for each in earlier:
        history.require_compatible(study, each)
    if wanted.random_truth and not old.layout.random_truth:
        raise InputError(f"the cube's truth is not random. {history.ELSEWHERE}", "design.theta")

    cube = CubeStore(address, old.layout.grown(wanted))
    studies = [*(each for each in earlier if not history.covers(study, each)), study]
    mixed = {
        k
        for each in studies
        for k, kind in layout_of(each).kinds.items()
        if kind != cube.layout.kinds[k]
    }
    cube.layout = replace(cube.layout, kinds=cube.layout.kinds | dict.fromkeys(mixed, ""))
    changed = cube.make_room(_facts(cube.layout, studies))
    _tidy(cube, old.layout, study, earlier, redo)
    updated = _attributes(name, studies, attributes)
    if (
        changed
        or cube.layout != old.layout
        or updated.items() - attributes.items()
        or not address.published()
    ):
        cube.commit(updated)
    return cube


def _attributes(name: str, studies: list[Study], stored: dict[str, Any]) -> dict[str, Any]:
    versions = json.loads(stored.get("versions", "[]"))
    now = {"python": platform.python_version()} | {each: version(each) for each in PACKAGES}
    return {
        "name": name,
        "study": json.dumps(studies[-1].model_dump()),
        "earlier_studies": json.dumps([each.model_dump() for each in studies[:-1]]),
        "versions": json.dumps(versions if now in versions else [*versions, now]),
        "draws": DRAWS,
    }


def _facts(layout: Layout, studies: list[Study]) -> dict[str, np.ndarray]:
    facts = {name: np.full(layout.shape(name), np.nan) for name in layout.facts}
    for study in studies:
        for position, cell in placed(study, layout).items():
            for name, value in cell.design.facts().items() if cell.design else ():
                if name in facts:
                    index: Any = (*position, *map(slice, np.shape(value)))
                    facts[name][index] = value
            for layer, interval in cell.intervals.items():
                facts["nominal"][*position, layout.labels["interval"].index(layer.interval)] = (
                    interval.level
                )
    return facts


def _tidy(
    cube: CubeStore, old: Layout, study: Study, earlier: list[Study], redo: Collection[str]
) -> None:
    """Bring the stored tiles in line with the new study, before that is published."""
    asked_before = {
        (position, layer)
        for each in earlier
        for position, cell in placed(each, cube.layout).items()
        for layer in cell.layers
    }
    # Cells that `skip` or `for` left out until now are marked as not applicable.
    admitted: dict[Layer, set[tuple[int, ...]]] = {}
    for position, cell in placed(study, cube.layout).items():
        for layer in cell.layers:
            if (position, layer) not in asked_before:
                admitted.setdefault(layer, set()).add(position)
    if not (redo or admitted or cube.layout.coefs > old.coefs):
        return
    for tile in old.tiles():
        for layer in old.layers:
            try:
                if layer.estimator in redo:
                    tiles.clear(cube, tile, layer)
                    continue
                if cube.layout.coefs > old.coefs:
                    tiles.pad(cube, tile, layer, old.coefs)
                if positions := admitted.get(layer, set()).intersection(tile.positions()):
                    tiles.forget(cube, tile, layer, positions)
            except DamagedChunk:
                tiles.clear(cube, tile, layer)
