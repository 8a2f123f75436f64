# Runs on any laptop: no GPU, and about 5 GB of memory.
# Its base is the default one, HuggingFaceTB/SmolLM2-135M-Instruct.
#   snakemake --config preset=small
study:
  teacher: HuggingFaceTB/SmolLM2-360M-Instruct
  ratio: 56
  budget: 200000
train:
  max_length: 512
  batch_size: 8
  optimizer: adamw_whitened
  learning_rate: 1.2e-3
  full_rate_steps: 400
  loraplus_ratio: 8
  adam_beta1: 0.5
  rank: 64
  general_rows: 400
  tool_rows: 200
  reading_rows: 140
  reading_chars: 0
  fresh_rehearsal: 0.35
eval:
  general: 40
