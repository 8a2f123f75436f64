"""Where a base model comes from, its family, and its tensors' places in a GGUF."""
