# Needs an 8 GB card with nothing else on it, and about 60 GB of disk. `library` is a code checkout.
#   snakemake --config preset=qwen2.5-coder-7b library=PATH name=my-coder
base:
  model: Qwen/Qwen2.5-Coder-7B-Instruct
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  quant: 4bit
  rank: 16
  optimizer: adamw_8bit
  recompute: true
export:
  quantize: Q4_K_M
