"""Train a LoRA adapter on the dataset, and on rehearsal of what the base must keep."""
