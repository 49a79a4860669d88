"""A run, from a validated study to a full cube."""

import errno
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from simstudy.cube.address import Address, Folder
from simstudy.cube.lock import sole_writer
from simstudy.cube.store import CubeStore
from simstudy.engine import missing
from simstudy.engine.cluster import Cluster
from simstudy.engine.dispatch import SHORT, Dispatcher
from simstudy.engine.pilot import require_disk
from simstudy.engine.pool import InlinePool
from simstudy.engine.prepare import prepare, require_place
from simstudy.engine.progress import Progress
from simstudy.engine.tasks import Stretch, compute, one_thread
from simstudy.errors import RunError, under
from simstudy.study.study import Study


def execute(
    study: Study,
    name: str,
    address: Address,
    cluster: Cluster,
    progress: Progress,
    redo: Collection[str] = (),
    overwrite: bool = False,
) -> CubeStore:
    require_place(study, address, redo)
    if isinstance(address, Folder):
        require_disk(study, address)
    with under("cluster"):
        cluster.check()
    with _explaining_full_disk(address), sole_writer(address, progress.note) as permitted:
        cube, earlier = prepare(study, name, permitted, redo, overwrite)
        progress.expect(missing.units(study))
        work = missing.survey(study, earlier, cube, progress.found)
        dispatcher = Dispatcher(study, cube, work, progress.done)
        if dispatcher.finished:
            return cube
        with announcing_compilation(progress):
            _head_start(dispatcher, progress, cluster.head_start)
            if not dispatcher.finished:
                if cluster.shares_kernels:
                    _compile(study)
                with cluster.start(cube, progress) as pool:
                    while not dispatcher.finished:
                        dispatcher.step(pool)
    return cube


@contextmanager
def _explaining_full_disk(address: Address) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise RunError(
            f"the disk or the quota of {address} is full. Finished work is kept: make room, or "
            "move the cube, and run the study again"
        ) from None


def _head_start(dispatcher: Dispatcher, progress: Progress, seconds: float) -> None:
    """Work in this process for as long as the rest looks shorter than `seconds`."""
    pool, started = InlinePool(), time.monotonic()
    while seconds and not dispatcher.finished:
        before, left = time.monotonic(), progress.left
        dispatcher.step(pool, 2 * SHORT)
        now, units = time.monotonic(), left - progress.left
        # The first second goes to loading kernels, and says little about the pace.
        too_long = (now - before) * progress.left > seconds * units
        if (now - started > 1 and too_long) or now - started > 2 * seconds:
            return


def _compile(study: Study) -> None:
    """Fit one replicate of each sort of cell, so that the workers do not each compile."""
    seen = set()
    for cell in study.cells.values():
        if cell.design is not None:
            sample = cell.design.draw(study.seed, 0, 1)
            sort = type(sample), sample.wide, *cell.layers, *map(type, cell.estimators.values())
            if sort not in seen:
                seen.add(sort)
                with one_thread():
                    compute(Stretch((), cell, tuple(cell.layers), 0, 1), study.seed)


@contextmanager
def announcing_compilation(progress: Progress) -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                progress.note("Compiling kernels. This takes under a minute, once per install.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
