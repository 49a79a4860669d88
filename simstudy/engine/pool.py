"""What the dispatcher asks of the place where tasks run."""

from collections import deque
from typing import Protocol

from simstudy.engine.tasks import Receipt, Task, perform


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once, just now."""

    @property
    def sees_cube(self) -> bool:
        """Whether the workers can write the cube themselves."""

    def submit(self, key: int, task: Task) -> None: ...

    def finished(self) -> list[tuple[int, Receipt]]:
        """Wait a moment at most, and return what has ended since the last call."""


class InlinePool:
    """This process."""

    slots = 1
    sees_cube = True

    def __init__(self) -> None:
        self._queue: deque[tuple[int, Task]] = deque()

    def submit(self, key: int, task: Task) -> None:
        self._queue.append((key, task))

    def finished(self) -> list[tuple[int, Receipt]]:
        if not self._queue:
            return []
        key, task = self._queue.popleft()
        return [(key, perform(task))]
