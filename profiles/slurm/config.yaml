# study and train run as Slurm jobs, and the rest here. See docs/slurm.md.
#   snakemake --profile profiles/slurm --default-resources slurm_partition=gpu slurm_account=mine
executor: slurm
# Only the shards of study run side by side.
jobs: 64
# For a job that hit its time limit or was preempted. It resumes from its last checkpoint.
retries: 20
latency-wait: 60
# sacct, the default, never answers on a cluster without accounting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
