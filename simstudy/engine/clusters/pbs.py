from simstudy.engine.batch import Batch


class Pbs(Batch):
    """Workers in PBS jobs, with the options of `slurm`."""

    kind = "pbs"
    job_class = "PBSJob"
    listing = ("qstat",)
