"""From safetensors and a PEFT adapter to one merged GGUF, a tensor at a time."""
