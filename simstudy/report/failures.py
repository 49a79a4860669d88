"""A cube's failures, grouped by their messages."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import dask.array
import numpy as np
import xarray as xr

from simstudy import status

HEADER = ("failed", "times", "message", "one of them")
MAX_GROUPS = 30
_NUMBER = re.compile(r"(?<!line )(?<![\w.])-?\d[\d.]*(e[-+]?\d+)?")
OVERFLOW = "the data or the result are not finite"


class Group(NamedTuple):
    name: str
    times: int
    message: str
    command: str  # replays one of them


def failure_groups(cube: xr.Dataset) -> list[Group]:
    """The commonest first. Messages that differ only in their numbers are one group."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], tuple[str, list[str]]] = {}
    for codes, texts in (("status", "message"), ("interval_status", "interval_message")):
        if codes not in cube:
            continue
        array = dask.array.asarray(cube[codes].data)
        edges = [np.cumsum([0, *sizes]) for sizes in array.chunks]
        failed = (array == status.FAILED).map_blocks(
            lambda block: block.any(keepdims=True), chunks=(1,) * array.ndim, dtype=bool
        )
        for corner in np.argwhere(np.atleast_1d(failed.compute())):
            spans = zip(cube[codes].dims, edges, corner, strict=False)
            block = cube.isel({dim: slice(edge[i], edge[i + 1]) for dim, edge, i in spans})
            for name, message, where in _failures(block, codes, texts):
                key = name, _NUMBER.sub("#", message)
                counts[key] += 1
                examples.setdefault(key, (message, where))
    start = ["simstudy", "replay", cube.encoding.get("source", "CUBE")]
    return [
        Group(key[0], times, examples[key][0], shlex.join([*start, *examples[key][1]]))
        for key, times in counts.most_common(MAX_GROUPS)
    ]


def _failures(block: xr.Dataset, codes: str, texts: str) -> Iterator[tuple[str, str, list[str]]]:
    array = block[codes]
    labels = {str(dim): array[dim].values.tolist() for dim in array.dims}
    fixed = {
        str(k): each.item()
        for k, each in array.coords.items()
        if not each.ndim and k != "estimator_kind"
    }
    messages = block[texts].transpose(*array.dims).values if texts in block else None
    for index in map(tuple, np.argwhere(array.values == status.FAILED)):
        message = "" if messages is None else messages[index]
        if message or codes == "status":  # an interval also fails with its fit
            place = fixed | {dim: labels[dim][i] for dim, i in zip(labels, index, strict=True)}
            interval = place.pop("interval", None)
            name = " / ".join(filter(None, (place["estimator"], interval)))
            yield name, message or OVERFLOW, [f"{key}={at}" for key, at in place.items()]
