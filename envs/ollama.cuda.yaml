# For a machine with an NVIDIA card. The solver takes the newest CUDA build that its driver runs.
channels:
  - conda-forge
dependencies:
  - ollama >=0.13.5,<=0.24.0 cuda*
