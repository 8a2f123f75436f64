"""Ollama's library has its own names for gpt-oss and some of its tensors: a dialect of GGUF.

Ollama 0.30 to 0.34.0 serves its own `gptoss`, but refuses to create a model from it.
"""

from collections.abc import Mapping
from dataclasses import replace

from shelftune.models.gguf.file import ARCHITECTURE, Metadata, Tensor, entry

# llama.cpp's name for each such architecture.
DIALECTS = {"gptoss": "gpt-oss"}
_OLLAMA_NAMES = {
    "attn_output": "attn_out",
    "attn_sinks.weight": "attn_sinks",
    "post_attention_norm": "ffn_norm",
}


def in_dialect(architecture: str, name: str) -> str:
    """A tensor's name in a GGUF of this architecture, given llama.cpp's name."""
    for standard, own in _OLLAMA_NAMES.items() if architecture in DIALECTS else ():
        name = name.replace(standard, own)
    return name


def standardized(
    metadata: Metadata, tensors: Mapping[str, Tensor]
) -> tuple[Metadata, dict[str, Tensor]]:
    """A GGUF under llama.cpp's names. Ollama makes the same changes when it loads one."""
    dialect = metadata[ARCHITECTURE].value
    if not (architecture := DIALECTS.get(dialect)):
        return metadata, dict(tensors)
    renamed = {}
    for name, tensor in tensors.items():
        for standard, own in _OLLAMA_NAMES.items():
            name = name.replace(own, standard)
        renamed[name] = replace(tensor, name=name)
    keys = {f"{architecture}.rope.scaling.type": entry("yarn")}
    if experts := renamed.get("blk.0.ffn_gate_exps.weight"):
        keys[f"{architecture}.expert_feed_forward_length"] = entry(experts.shape[1])
    keys |= {key.replace(f"{dialect}.", f"{architecture}."): item for key, item in metadata.items()}
    keys |= {ARCHITECTURE: entry(architecture), "tokenizer.ggml.pre": entry("gpt-4o")}
    return keys, renamed
