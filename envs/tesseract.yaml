channels:
  - conda-forge
dependencies:
  - tesseract ==5.5.3
