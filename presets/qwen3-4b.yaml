# Needs a card of 8 GB, on which it trains in 4 bits, or of 12 GB, for 16; and about 35 GB of disk.
#   snakemake --config preset=qwen3-4b
base:
  model: Qwen/Qwen3-4B-Instruct-2507
trial:
  enabled: true
study:
  teacher: base
  methods: [questions, cues]
  budget: all
train:
  device: gpu
  max_length: 1024
  batch_size: 16
  rank: 32
  learning_rate: 2.0e-4
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  decoys: 1
  tool_kl: true
  tool_rows: 100
  reading_rows: 200
  reading_chars: 800
export:
  quantize: Q8_0
