"""Measuring the tuned model against its base, as Ollama serves them."""
