# Needs an 8 GB card with nothing else on it, and about 35 GB of disk.
#   snakemake --config preset=qwen3.5-4b
base:
  model: Qwen/Qwen3.5-4B
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  rank: 16
  tool_kl: true
export:
  quantize: Q8_0
