# Workers in Slurm jobs.
kind: slurm
jobs: 4                   # kept in the queue until the run ends
cores: 4                  # for each job, with a worker on each
memory: null              # for each job, such as 8GB; by default 1GiB a core
walltime: "01:00:00"      # a job that reaches it is replaced
queue: null
account: null
interface: null           # the network that the nodes share with this machine, such as ib0
python: null              # on the nodes; by default the one that runs simstudy
folder: ~/.simstudy/jobs  # for logs and TLS files; the nodes must see it
directives: []            # further #SBATCH lines
setup: []                 # shell commands to run first, such as `module load python`
