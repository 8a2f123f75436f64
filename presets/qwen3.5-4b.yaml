# Needs an 8 GB card with nothing else on it, and about 35 GB of disk.
#   snakemake --config preset=qwen3.5-4b
preset: smollm3-3b
base:
  model: Qwen/Qwen3.5-4B
train:
  rank: 16
export:
  quantize: Q8_0
