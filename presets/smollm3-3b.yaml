# Needs a 16 GB card, and about 30 GB of disk. It trains in 4 bits on a card of 8 GB.
#   snakemake --config preset=smollm3-3b
# The recipe was measured on this base. Every larger preset builds on this file.
base:
  model: HuggingFaceTB/SmolLM3-3B
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  optimizer: adamw_whitened
  learning_rate: 6.0e-4
  full_rate_steps: 1000
  batch_size: 14  # About 1,024 tokens.
  question_loss: true
  on_policy: true
  decoys: 0
  tool_kl: true
  tool_rows: 144
  reading_rows: 16
