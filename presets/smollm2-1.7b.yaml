# Needs a card of 4 GB, or 10 GB of memory and some hours on a CPU; and about 14 GB of disk.
#   snakemake --config preset=smollm2-1.7b
base:
  model: HuggingFaceTB/SmolLM2-1.7B-Instruct
study:
  teacher: base
  methods: [questions, cues]
train:
  max_length: 1024
  batch_size: 12
  rank: 32
  learning_rate: 3.0e-4
  epochs: 1
  text_epochs: 0
  fresh_rehearsal: 0.15
  tool_rows: 100
  reading_rows: 100
  reading_chars: 800
eval:
  general: 40
