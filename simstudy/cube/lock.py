"""One run at a time on a cube."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from simstudy.cube.store import Address
from simstudy.errors import InputError


@contextmanager
def sole_writer(address: Address) -> Iterator[None]:
    """The system releases the lock when its process ends, however that happens."""
    lock = FileLock(address.path.with_name(f".{address.path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another run is writing {address}; wait for it, stop it, or use another --out"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write {address}: {error.strerror}; use another --out") from None
    try:
        yield
    finally:
        lock.release()
