"""Turn a folder of books into a local Ollama model that knows them and still calls tools."""

from shelftune.moved import keep_old_paths

__version__ = "0.1.0"

keep_old_paths()
