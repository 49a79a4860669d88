"""One run at a time on a cube."""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from simstudy.cube.address import OWN, Address, Folder
from simstudy.errors import InputError, RunError

if TYPE_CHECKING:
    from simstudy.cube.bucket import Bucket

LEASES = f"{OWN}/leases"
RENEW_SECONDS = 2.0
EXPIRE_SECONDS = 15.0


@contextmanager
def sole_writer(address: Address, note: Callable[[str], None]) -> Iterator[Address]:
    """The address with the only valid permit."""
    with ExitStack() as stack:
        try:
            if isinstance(address, Folder):
                stack.enter_context(_file_lock(address))
            else:
                stack.enter_context(_lease(address, note))  # type: ignore[arg-type]
            address.revoke()
            permitted = address.granted()
        except OSError as error:
            problem = f"cannot write {address}: {error.strerror}; use another --out"
            raise InputError(problem if error.strerror else str(error)) from None
        try:
            yield permitted
        finally:
            # The next run does this too. One that has taken over must keep its permits.
            with suppress(OSError, RunError):
                permitted.require_permit()
                address.revoke()


def _taken(address: Address) -> InputError:
    return InputError(
        f"another run is writing {address}; wait for it, stop it, or use another --out"
    )


@contextmanager
def _file_lock(folder: Folder) -> Iterator[None]:
    """The system releases this lock when its process ends, however that happens."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder.path.with_name(f".{folder.path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise _taken(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(bucket: "Bucket", note: Callable[[str], None]) -> Iterator[None]:
    """An object that its run keeps changing. Nobody's clock has to be right."""
    own, stop = f"{LEASES}/{uuid.uuid4().hex}", threading.Event()

    def renew() -> None:
        for count in itertools.count(1):
            if stop.wait(RENEW_SECONDS):
                return
            with suppress(OSError):
                bucket.put(own, str(count).encode())

    renewing = threading.Thread(target=renew, daemon=True)
    try:
        while True:
            bucket.drop(_expired(bucket, note))
            bucket.put(own, b"0")
            if bucket.keys(LEASES) == [own]:
                break
            # Two runs came at once. Both step back, and the first to return wins.
            bucket.drop([own])
            time.sleep(random.SystemRandom().random())
        renewing.start()
        yield
    finally:
        stop.set()
        if renewing.is_alive():
            renewing.join()
        with suppress(OSError):
            bucket.drop([own])


def _expired(bucket: "Bucket", note: Callable[[str], None]) -> list[str]:
    """The leases that are there, once they have stood still for long enough."""
    leases, started = {key: bucket.read(key) for key in bucket.keys(LEASES)}, time.monotonic()
    if leases:
        note(f"{bucket} is locked; watching for up to {EXPIRE_SECONDS:.0f} s if its run is alive.")
    while leases and time.monotonic() < started + EXPIRE_SECONDS:
        time.sleep(RENEW_SECONDS / 4)
        for key, before in list(leases.items()):
            if (now := bucket.read(key)) is None:
                del leases[key]
            elif now != before:
                raise _taken(bucket)
    return list(leases)
