# Needs a card of 4 GB, or 10 GB of memory and some hours on a CPU; and about 14 GB of disk.
#   snakemake --config preset=smollm2-1.7b
base:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
train:
  batch_size: 5
  learning_rate: 1.28e-3
  full_rate_steps: 400
  loraplus_ratio: 16
  adam_beta1: 0.5
  general_rows: 96
  tool_kl: true
  tool_rows: 24
  reading_rows: 16
eval:
  general: 40
