"""Choose the passages worth training on."""
