# Needs a card of 4 GB, or 10 GB of memory and some hours on a CPU; and about 14 GB of disk.
#   snakemake --config preset=smollm2-1.7b
base:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
study:
  teacher: base
  methods: [questions, cues]
train:
  max_length: 1024
  batch_size: 5
  rank: 32
  learning_rate: 1.28e-3
  full_rate_steps: 400
  loraplus_ratio: 16
  adam_beta1: 0.5
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  decoys: 1
  general_rows: 96
  tool_kl: true
  tool_rows: 24
  reading_rows: 16
  reading_chars: 800
eval:
  general: 40
