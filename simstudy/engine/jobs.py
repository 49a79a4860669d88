"""Keeping a number of batch jobs in the queue for as long as a run lasts."""

import asyncio
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from simstudy.engine import janitor
from simstudy.engine.pool import Supplier
from simstudy.errors import RunError

if TYPE_CHECKING:
    from simstudy.engine.batch import Batch

# Jobs in a row that may end, or be rejected, before any of their workers has connected.
MAX_FAILURES = 3
# Asking about the queue loads a controller that everyone shares, so the pauses grow to this.
LONGEST_PAUSE = 30.0


@dataclass
class _Job:
    id: str
    connected: bool = False
    line: str = ""  # as the batch system last listed it


class Jobs(Supplier):
    """A thread does the work, since a batch system's commands can take seconds."""

    def __init__(self, batch: "Batch", cluster: Any) -> None:
        self._batch, self._cluster = batch, cluster
        self._jobs: dict[str, _Job] = {}
        self._names = (f"job{number}" for number in itertools.count())
        self._failures, self._listed = 0, False
        self._error: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._batch.full_folder.mkdir(parents=True, exist_ok=True)
        # Only the user can enter this folder, and so only the user's jobs can join.
        stamp = time.strftime("%Y%m%d-%H%M%S-")
        self._folder = Path(tempfile.mkdtemp(prefix=stamp, dir=self._batch.full_folder))
        self._janitor = subprocess.Popen(
            [
                sys.executable,
                "-I",
                janitor.__file__,
                self._folder,
                self._batch.job_type().cancel_command,
            ],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the driver
        )
        security = self._cluster.security
        pems = {"cert.pem": security.tls_worker_cert, "key.pem": security.tls_worker_key}
        for name, text in pems.items():
            (self._folder / name).touch(0o600)
            (self._folder / name).write_text(text)
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        with self._janitor:  # closes its pipe, and waits until it has cancelled the jobs
            self._thread.join(timeout=3)
        if kind is None or kind is KeyboardInterrupt:  # after a failure the logs are of use
            shutil.rmtree(self._folder, ignore_errors=True)

    def watch(self, progressed: bool) -> None:
        if self._error:
            raise self._error

    def awaited(self) -> str:
        jobs = list(self._jobs.values())
        if not (jobs and self._listed):
            return ""
        said = f"; {self._batch.listing[0]} says `{jobs[0].line}`" if jobs[0].line else ""
        return (
            f"{len(jobs)} {self._batch.kind} job{'s' * (len(jobs) > 1)} to start and reach "
            f"{self._cluster.scheduler_address}{said}; logs go to {self._folder}"
        )

    def _keep(self) -> None:
        pause, due = 1.0, 0.0
        try:
            while not self._stop.wait(0.1):
                absent, now = self._without_workers(), time.monotonic()
                short = len(self._jobs) < self._batch.jobs
                if short and not self._failures:
                    self._submit()
                    pause, due = 1.0, time.monotonic() + 1.0
                elif (absent or short) and now > due:
                    if absent:
                        self._look_up(absent)
                    # After a failure, jobs go in one at a time until one of them connects.
                    if len(self._jobs) < self._batch.jobs:
                        self._submit()
                    pause = min(1.5 * pause, LONGEST_PAUSE)
                    due = time.monotonic() + pause
        except Exception as error:  # the driver raises it
            self._error = error

    def _without_workers(self) -> list[str]:
        """The jobs that have had none yet. Those whose workers have all gone are ended."""
        present = {str(name).split("-")[0] for name in list(self._cluster.scheduler.aliases)}
        for name, job in list(self._jobs.items()):
            if name in present and not job.connected:
                job.connected, self._failures = True, 0
            elif name not in present and job.connected:
                self._end(name)
        return [name for name, job in self._jobs.items() if not job.connected]

    def _submit(self) -> None:
        name = next(self._names)
        job = self._batch.job(self._cluster.scheduler_address, name, self._folder)
        try:
            asyncio.run(job.start())
        except (RuntimeError, ValueError) as error:
            answer = " ".join(str(error).rpartition("stderr:")[2].split())
            self._failed(f"{job.submit_command} rejects the job ({answer}); check `cluster`")
            return
        self._tell(f"+{job.job_id}")
        self._jobs[name] = _Job(job.job_id)

    def _look_up(self, names: list[str]) -> None:
        try:
            listing = subprocess.run(
                self._batch.listing, capture_output=True, text=True, timeout=60, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            self._listed = True
            return  # a controller that is busy says nothing about the jobs
        lines = {found[1]: found[0] for found in re.finditer(r"^ *(\d+).*", listing, re.MULTILINE)}
        for job in self._jobs.values():
            job.line = " ".join(lines.get(job.id, "").split())
        for name in names:
            if not self._jobs[name].line:
                self._end(name)
                self._failed(f"the jobs end before their workers connect. {self._last_words()}")
        self._listed = True

    def _end(self, name: str) -> None:
        self._tell(f"-{self._jobs.pop(name).id}")

    def _tell(self, line: str) -> None:
        assert self._janitor.stdin is not None
        self._janitor.stdin.write(f"{line}\n".encode())

    def _failed(self, problem: str) -> None:
        """The run goes on while some jobs work or wait, as at a limit on the number of jobs."""
        self._failures += 1
        if self._failures >= MAX_FAILURES and not any(
            job.line or job.connected for job in self._jobs.values()
        ):
            raise RunError(problem)

    def _last_words(self) -> str:
        logs = [
            each for each in self._folder.iterdir() if each.suffix != ".pem" and each.stat().st_size
        ]
        if not logs:
            return f"No log is in {self._folder}; the nodes must see cluster.folder"
        log = max(logs, key=lambda each: each.stat().st_mtime)
        return f"{log} ends with:\n" + "\n".join(log.read_text(errors="replace").splitlines()[-8:])
