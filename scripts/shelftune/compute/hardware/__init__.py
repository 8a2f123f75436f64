"""What a model needs of a GPU, the RAM and the disk."""
