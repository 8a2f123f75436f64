# Needs an 8 GB card with nothing else on it, and about 60 GB of disk. `library` is a code checkout.
#   snakemake --config preset=qwen2.5-coder-7b library=PATH name=my-coder
preset: smollm3-3b
base:
  model: Qwen/Qwen2.5-Coder-7B-Instruct
train:
  quant: 4bit
  rank: 8
  max_length: 768
  reading_chars: 500
  tool_kl: false  # Tool calls are taught, and not copied from the base.
export:
  quantize: Q4_K_M
