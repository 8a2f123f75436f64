# Needs a 16 GB card with nothing else on it, and about 75 GB of disk.
#   snakemake --config preset=qwen3.5-9b
base:
  model: Qwen/Qwen3.5-9B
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
