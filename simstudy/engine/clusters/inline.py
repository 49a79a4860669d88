from contextlib import AbstractContextManager, nullcontext

from simstudy.cube.store import CubeStore
from simstudy.engine.cluster import Cluster
from simstudy.engine.pool import InlinePool, Pool
from simstudy.engine.progress import Progress


class Inline(Cluster):
    """This process, as a debugger needs."""

    kind = "inline"

    @property
    def guards(self) -> bool:
        return False

    def start(self, cube: CubeStore, progress: Progress) -> AbstractContextManager[Pool]:
        return nullcontext(InlinePool())
