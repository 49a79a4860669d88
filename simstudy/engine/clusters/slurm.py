import subprocess
import tempfile
from pathlib import Path

from simstudy.engine.batch import Batch
from simstudy.errors import InputError


class Slurm(Batch):
    """Workers in Slurm jobs; see `queue`, `account`, `cores`, `memory`, `walltime` and `jobs`."""

    kind = "slurm"
    job_class = "SLURMJob"
    listing = ("squeue", "--noheader", "--all", "--name=simstudy", "--format=%i %T %r")

    def check(self) -> None:
        super().check()
        with tempfile.TemporaryDirectory() as folder:
            script = self.job("tls://127.0.0.1:0", "trial", Path(folder)).job_script()
        trial = subprocess.run(
            ["sbatch", "--test-only"], input=script, capture_output=True, text=True, check=False
        )
        if trial.returncode:
            raise InputError(
                f"sbatch would reject the jobs ({' '.join(trial.stderr.split())}); check "
                "cluster.queue, account, cores, memory and walltime"
            )
