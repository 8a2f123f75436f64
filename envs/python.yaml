# The rules' Python environment, for tools that read conda files. `make` installs the same pins.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - pip
  - pip:
      - -r python.txt
