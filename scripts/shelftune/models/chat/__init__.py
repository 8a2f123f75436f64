"""The chat format that training and Ollama share."""
