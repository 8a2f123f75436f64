"""The GGUF file format, and the number formats inside it."""
