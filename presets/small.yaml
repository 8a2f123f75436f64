# Runs on any laptop: no GPU, and about 3 GB of memory.
# Its base is the default one, HuggingFaceTB/SmolLM2-135M-Instruct.
#   snakemake --config preset=small
study:
  teacher: HuggingFaceTB/SmolLM2-360M-Instruct
  methods: [questions, cues]
  ratio: 28
train:
  max_length: 512
  batch_size: 12
  optimizer: adamw_whitened
  learning_rate: 1.3e-3
  rank: 32
  text_epochs: 0
  tool_rows: 240
  reading_rows: 200
  fresh_rehearsal: 0.35
eval:
  general: 40
