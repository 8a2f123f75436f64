"""Looking things up in the kept passages, and showing what was found to a model."""
