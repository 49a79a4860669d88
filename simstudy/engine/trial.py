"""Trying the user's estimators before a run: whether they work at all, and what they return."""

import time
from collections.abc import Collection
from itertools import count, cycle

from simstudy import status
from simstudy.cube.schema import Layer
from simstudy.engine.tasks import Stretch, Unforeseen, guarded, unforeseen
from simstudy.errors import InputError
from simstudy.study.study import Study

CELLS = 8
# Enough failures in a row to stop: so many, once so many seconds have passed.
ENOUGH = ((200, 0), (8, 10), (3, 60))
# After a success, further fits may show further outputs.
FITS, SECONDS = 16, 0.3


def try_own_code(study: Study, stored: list[Study], redo: Collection[str]) -> None:
    """What a cube already knows of an estimator or an interval is not tried again."""
    for earlier in stored:
        study.learn_from(earlier, redo)
    known = {layer for each in stored for layer in each.layers if not {*layer} & {*redo}}
    for layer in study.layers:
        if layer not in known and layer.interval != "own":
            _try(study, layer)


def _try(study: Study, layer: Layer) -> None:
    places = [labels for labels, cell in study.cells.items() if cell.calls_own_code(layer)]
    places = places[:: max(len(places) // CELLS, 1)]
    layers = tuple(dict.fromkeys((Layer(layer.estimator), layer)))
    started, worked, problem = time.monotonic(), 0.0, ""
    for tries, labels in zip(count(1), cycle(places)):
        number = (tries - 1) // len(places)
        if number >= study.replicates:
            break
        stretch = Stretch((), study.cells[labels], layers, number, number + 1)
        parcels = guarded(stretch, study.seed)
        try:
            unforeseen(stretch, parcels)
        except Unforeseen as found:
            study.learn(*found.args)
        values, now = parcels[-1].values, time.monotonic()
        if values[layer.status][0] != status.FAILED:
            worked = worked or now
        elif not problem:
            where = f"{study.describe(labels)} replicate={number}".strip()
            why = parcels[0].values.get("message", [""])[0] or values.get(layer.message, [""])[0]
            problem = f"At {where}: {why or 'the result is not finite'}"
        if worked and (tries >= FITS or now > worked + SECONDS or now > started + 10 * SECONDS):
            return
        if not worked and any(tries >= n and now - started >= wait for n, wait in ENOUGH):
            break
    if problem and not worked:
        key = f"intervals.{layer.interval}" if layer.interval else f"estimators.{layer.estimator}"
        raise InputError(f"every early try failed, so nothing was run. {problem}", key)
