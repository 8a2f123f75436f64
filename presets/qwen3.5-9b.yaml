# Needs a 16 GB card with nothing else on it, and about 75 GB of disk.
#   snakemake --config preset=qwen3.5-9b
base:
  model: Qwen/Qwen3.5-9B
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  tool_kl: true
export:
  quantize: Q8_0
