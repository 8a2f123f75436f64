# study and train run as Slurm jobs, and the rest here. See docs/slurm.md.
#   snakemake --profile profiles/slurm --default-resources slurm_partition=gpu slurm_account=mine
executor: slurm
# Only the shards of study run side by side.
jobs: 64
# A job that hit its time limit is submitted again, and a preempted one is requeued. Both resume.
retries: 20
slurm-requeue: true
latency-wait: 60
# sacct, the default, never answers on a cluster without accounting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
