# Needs a 16 GB card, and about 20 GB of disk. Every weight is trained.
#   snakemake --config preset=tinyllama-full
base:
  model: TinyLlama/TinyLlama-1.1B-Chat-v1.0
trial:
  enabled: true
study:
  teacher: base
  methods: [questions, cues]
  budget: all
train:
  method: full
  device: gpu
  max_length: 1024
  batch_size: 16
  optimizer: adamw_8bit
  learning_rate: 5.0e-5
  scheduler: cosine
  recompute: true
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  tool_rows: 1000
  reading_rows: 500
  reading_chars: 800
  checkpoint_seconds: 600
  keep_checkpoints: 1
