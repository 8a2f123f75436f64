"""Phi-3 and Phi-4: Llama, with fused projections and perhaps only part of a head rotated."""

from typing import Any

from shelftune.models.family import WINDOW, Family, gguf_names
from shelftune.models.rope import ORIGINAL, ORIGINAL_KEY, Settings, rope_of


def _config_from_gguf(keys: Settings) -> dict[str, Any]:
    head = keys["embedding_length"] // keys["attention.head_count"]
    share = keys["rope.dimension_count"] / (keys.get("attention.key_length") or head)
    return {"head_dim": None, "partial_rotary_factor": share, ORIGINAL: keys[ORIGINAL_KEY]}


FAMILY = Family(
    "phi3",
    ("default", "longrope"),
    WINDOW,
    gguf_names("phi3", "self_attn.qkv_proj", "mlp.gate_up_proj"),
    computed_keys=lambda c: {ORIGINAL_KEY: rope_of(c).get(ORIGINAL, c["max_position_embeddings"])},
    unpacks=True,
    config_from_gguf=_config_from_gguf,
)
