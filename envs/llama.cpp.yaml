channels:
  - conda-forge
dependencies:
  - llama.cpp ==9222 cpu*
