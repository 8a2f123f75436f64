"""Turn a folder of books into a local Ollama model that knows them and still calls tools."""

import os

__version__ = "0.1.0"

# torch reads this as it loads. Threads that spin make it ten times slower beside any other work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
