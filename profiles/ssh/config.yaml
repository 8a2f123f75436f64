# study and train run on the GPU box in `ssh.host`, and the rest here. See docs/ssh.md.
#   snakemake --profile profiles/ssh
executor: cluster-sync
jobs: 1
cluster-sync-submit-cmd: >-
  exec {params.job} shelftune.workflow.remote --rule {name} --log {log} --jobscript
seconds-between-status-checks: 1
