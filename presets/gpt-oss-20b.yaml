# Needs a 16 GB NVIDIA or AMD card with nothing else on it, and about 55 GB of disk.
#   snakemake --config preset=gpt-oss-20b
base:
  model: openai/gpt-oss-20b
select:
  require_review: true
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
  rank: 128
  alpha: 128
  learning_rate: 2.0e-4
  recompute: true
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  decoys: 1
  tool_kl: true
  tool_rows: 100
  reading_rows: 200
  reading_chars: 800
