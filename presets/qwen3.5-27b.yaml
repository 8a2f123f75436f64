# Needs a 24 GB card with nothing else on it, and about 220 GB of disk.
#   snakemake --config preset=qwen3.5-27b
preset: smollm3-3b
base:
  model: Qwen/Qwen3.5-27B
train:
  rank: 8
  max_length: 768
  reading_chars: 500
export:
  quantize: Q5_K_M
