# The rules' Python environment, as Snakemake's tools want it named. `make` installs the same pins.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - pip
  - pip:
      - -r python.txt
