"""Local worker processes. Run as a module, this file is one of them.

They are plain subprocesses because `multiprocessing` would run the user's script again in each.
Credentials go through a pipe, never through a file or a command line, and a worker ends as soon
as that pipe closes, so none outlives its driver.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from simstudy.engine.guard import ONE_THREAD
from simstudy.engine.pool import Supplier
from simstudy.errors import RunError

# Deaths in a row, for each worker, with no task finished in between.
MAX_DEATHS = 3


class WorkerProcesses(Supplier):
    def __init__(self, count: int) -> None:
        self._count, self._greeting, self._deaths = count, b"", 0
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self._processes = [self._spawn() for _ in range(self._count)]
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            bufsize=0,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": _import_path()},
            start_new_session=True,  # Ctrl-C is for the driver
        )

    def _greet(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None
        with suppress(BrokenPipeError):  # `watch` replaces it
            process.stdin.write(self._greeting)

    def connect(self, address: str, security: Any) -> None:
        self._greeting = pickle.dumps((address, security))
        for process in self._processes:
            self._greet(process)

    def watch(self, progressed: bool) -> None:
        """Replace workers that have died."""
        self._deaths *= not progressed
        for i, process in enumerate(self._processes):
            if process.poll() is not None:
                self._deaths += 1
                if self._deaths > MAX_DEATHS * self._count:
                    raise RunError(
                        f"the workers keep dying (exit status {process.returncode}); if memory "
                        "is short, lower cluster.workers; cluster=inline shows other causes"
                    )
                _end(process)
                self._processes[i] = self._spawn()
                self._greet(self._processes[i])

    def stop(self) -> None:
        while self._processes:
            _end(self._processes.pop())


def _import_path() -> str:
    """So that a worker imports what this process would."""
    return os.pathsep.join(str(Path(each).absolute()) for each in sys.path)


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def _serve() -> None:
    import asyncio
    import logging

    import dask
    from distributed import Worker

    from simstudy.engine.scheduler import PRIVATE

    try:
        address, security = pickle.load(sys.stdin.buffer)
    except EOFError:
        return

    def end_with_driver() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    async def work() -> None:
        async with Worker(
            address,
            security=security,
            nthreads=1,
            host="127.0.0.1",
            protocol="tls://",
            dashboard=False,
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
        ) as worker:
            await worker.finished()

    threading.Thread(target=end_with_driver, daemon=True).start()
    logging.disable(logging.CRITICAL)
    dask.config.set(PRIVATE)
    asyncio.run(work())


if __name__ == "__main__":
    _serve()
