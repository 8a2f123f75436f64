"""Turn a folder of books into a local Ollama model that knows them and still calls tools."""

__version__ = "0.1.0"
