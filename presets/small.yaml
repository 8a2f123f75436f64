# Runs on any laptop: no GPU, and about 3 GB of memory.
#   snakemake --config preset=small
base:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
study:
  teacher: HuggingFaceTB/SmolLM2-360M-Instruct
train:
  max_length: 512
  learning_rate: 6.0e-4
  rank: 32
