from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from simstudy.components import Count
from simstudy.cube.store import CubeStore
from simstudy.engine.cluster import Cluster
from simstudy.engine.pool import Pool
from simstudy.engine.progress import Progress


class Local(Cluster):
    """Dask workers on this machine, one for each core unless `workers` is given."""

    kind = "local"
    workers: Annotated[Count, Field(le=1024)] | None = None

    @property
    def head_start(self) -> float:
        return 0.0 if self.workers else 5.0

    @property
    def shares_kernels(self) -> bool:
        return True

    @contextmanager
    def start(self, cube: CubeStore, progress: Progress) -> Iterator[Pool]:
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster

        from simstudy.engine.dask_pool import PRIVATE, DaskPool
        from simstudy.engine.processes import WorkerProcesses

        with (
            dask.config.set(PRIVATE),
            WorkerProcesses(self.workers or CPU_COUNT) as processes,
            # TLS with throwaway credentials keeps out the machine's other users.
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                protocol="tls://",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=50,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            processes.connect(cluster.scheduler_address, cluster.security)
            try:
                yield DaskPool(client, processes.watch)
            finally:
                processes.stop()
