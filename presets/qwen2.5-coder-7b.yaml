# Needs an 8 GB card with nothing else on it, and about 60 GB of disk. `library` is a code checkout.
#   snakemake --config preset=qwen2.5-coder-7b library=PATH name=my-coder
base:
  model: Qwen/Qwen2.5-Coder-7B-Instruct
trial:
  enabled: true
study:
  teacher: base
  methods: [questions, cues]
  budget: all
train:
  device: gpu
  quant: 4bit
  max_length: 1024
  batch_size: 16
  rank: 16
  optimizer: adamw_8bit
  learning_rate: 2.0e-4
  recompute: true
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  decoys: 1
  tool_rows: 100
  reading_rows: 200
  reading_chars: 800
export:
  quantize: Q4_K_M
