"""A few minutes of each stage on the real base, so that a fault shows before the long work."""
