# Needs a card of 8 GB, on which it trains in 4 bits, or of 12 GB, for 16; and about 35 GB of disk.
#   snakemake --config preset=qwen3-4b
preset: smollm3-3b
base:
  model: Qwen/Qwen3-4B-Instruct-2507
export:
  quantize: Q8_0
