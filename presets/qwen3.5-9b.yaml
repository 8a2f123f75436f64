# Needs a 16 GB card with nothing else on it, and about 75 GB of disk.
#   snakemake --config preset=qwen3.5-9b
preset: smollm3-3b
base:
  model: Qwen/Qwen3.5-9B
export:
  quantize: Q8_0
