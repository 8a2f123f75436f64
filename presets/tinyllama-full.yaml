# Needs a 16 GB card, and about 20 GB of disk. Every weight is trained.
#   snakemake --config preset=tinyllama-full
base:
  model: TinyLlama/TinyLlama-1.1B-Chat-v1.0
trial:
  enabled: true
study:
  budget: all
train:
  method: full
  device: gpu
  optimizer: adamw_8bit
  learning_rate: 5.0e-5
  scheduler: cosine
  rank: 16  # Full training ignores it, but stored runs are named by it.
  decoys: 0
  tool_rows: 1000
  reading_rows: 500
  checkpoint_seconds: 600
  keep_checkpoints: 1
