"""Running a model with torch, for the GPU stages."""
