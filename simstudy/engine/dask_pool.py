"""Running tasks on a Dask client."""

import queue
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simstudy.engine.tasks import Receipt, Task, perform

# For clusters that we start: no web pages, and no profiler taking time from the fits.
PRIVATE = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


class DaskPool:
    sees_cube = True

    def __init__(self, client: Any, watch: Callable[[bool], None]) -> None:
        self._client, self._watch, self._run = client, watch, uuid.uuid4().hex
        self._ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._futures: dict[int, Any] = {}

    @property
    def slots(self) -> int:
        return sum(self._client.nthreads().values())

    def submit(self, key: int, task: Task) -> None:
        future = self._client.submit(perform, task, key=f"simstudy-{self._run}-{key}")
        self._futures[key] = future
        future.add_done_callback(lambda _: self._ended.put(key))

    def finished(self) -> list[tuple[int, Receipt]]:
        keys = []
        with suppress(queue.Empty):
            keys.append(self._ended.get(timeout=0.1))
            while True:
                keys.append(self._ended.get_nowait())
        self._watch(bool(keys))
        return [(key, self._futures.pop(key).result()) for key in keys]
