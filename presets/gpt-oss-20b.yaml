# Needs a 16 GB NVIDIA or AMD card with nothing else on it, and about 55 GB of disk.
#   snakemake --config preset=gpt-oss-20b
base:
  model: openai/gpt-oss-20b
select:
  require_review: true
trial:
  enabled: true
study:
  budget: all
train:
  device: gpu
  rank: 128
  alpha: 128
  recompute: true
  tool_kl: true
