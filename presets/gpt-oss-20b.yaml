# Needs a 16 GB NVIDIA or AMD card with nothing else on it, and about 55 GB of disk.
#   snakemake --config preset=gpt-oss-20b
preset: smollm3-3b
base:
  model: openai/gpt-oss-20b
select:
  require_review: true
train:
  rank: 128
  alpha: 128
