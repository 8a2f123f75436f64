# Needs a 24 GB card with nothing else on it, and about 220 GB of disk.
#   snakemake --config preset=qwen3.5-27b
base:
  model: Qwen/Qwen3.5-27B
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  rank: 8
  optimizer: adamw_8bit
  tool_kl: true
export:
  quantize: Q5_K_M
