"""A GGUF from Ollama's library, under llama.cpp's names.

Ollama 0.30 to 0.34.0 serves its own `gptoss`, but refuses to create a model from it. The changes
are those that it makes itself when it loads one.
"""

from collections.abc import Mapping
from dataclasses import replace

from shelftune.gguf.file import ARCHITECTURE, Metadata, Tensor, entry
from shelftune.models.families import DIALECTS


def standardized(
    metadata: Metadata, tensors: Mapping[str, Tensor]
) -> tuple[Metadata, dict[str, Tensor]]:
    dialect = metadata[ARCHITECTURE].value
    if dialect not in DIALECTS:
        return metadata, dict(tensors)
    architecture, names = DIALECTS[dialect]
    renamed = {}
    for name, tensor in tensors.items():
        for standard, own in names.items():
            name = name.replace(own, standard)
        renamed[name] = replace(tensor, name=name)
    implied = {
        "expert_feed_forward_length": renamed["blk.0.ffn_gate_exps.weight"].shape[1],
        "rope.scaling.type": "yarn",
    }
    keys = {f"{architecture}.{key}": entry(value) for key, value in implied.items()}
    keys |= {key.replace(f"{dialect}.", f"{architecture}."): item for key, item in metadata.items()}
    keys |= {ARCHITECTURE: entry(architecture), "tokenizer.ggml.pre": entry("gpt-4o")}
    return keys, renamed
