"""A small process that cancels a run's batch jobs, however that run ends.

Its arguments are the jobs' folder and the command that cancels. It reads `+ID` for a new job and
`-ID` for one to cancel now. When the pipe closes, as it does even after kill -9, it cancels the
rest and deletes the credentials.
"""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def _cancel(command: str, jobs: Iterable[str]) -> None:
    # It complains of jobs that have ended already.
    subprocess.run([command, *jobs], stdin=subprocess.DEVNULL, capture_output=True, check=False)


def _serve(folder: str, command: str) -> None:
    jobs = set()
    for line in sys.stdin:
        job = line[1:].strip()
        if line.startswith("+"):
            jobs.add(job)
        else:
            jobs.discard(job)
            _cancel(command, [job])
    if jobs:
        _cancel(command, sorted(jobs))
    for each in Path(folder).glob("*.pem"):
        each.unlink(missing_ok=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
