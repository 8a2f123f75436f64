# What `snakemake --lint` asks each rule to name. The rules run in the Python that runs Snakemake,
# whose packages are pinned in python.txt.
channels:
  - conda-forge
dependencies:
  - python >=3.11
