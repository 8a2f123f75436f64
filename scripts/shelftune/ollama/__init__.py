"""Finding, starting and talking to an Ollama server."""
