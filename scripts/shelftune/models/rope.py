"""Translating rotary scaling between config.json and a GGUF."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Settings = Mapping[str, Any]
Factors = Mapping[str, NDArray[np.float32]]

ORIGINAL = "original_max_position_embeddings"
ORIGINAL_KEY = "rope.scaling.original_context_length"


def rope_of(config: Settings) -> dict[str, Any]:
    """transformers 5 gathers in one key what older configs spread over several."""
    rope = {key: config[key] for key in ("rope_theta", ORIGINAL) if key in config}
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    rope |= given.get("full_attention") or given
    return {"rope_theta": 1e4, "rope_type": rope.get("type", "default")} | rope


def sliding_rope_base(config: Settings) -> float:
    """Gemma's sliding-window layers have their own base frequency."""
    own = (config.get("rope_parameters") or {}).get("sliding_attention", {})
    return float(own.get("rope_theta") or config.get("rope_local_base_freq", 1e4))


def rope_keys(config: Settings, head_size: int) -> dict[str, Any]:
    rope = rope_of(config)
    share = rope.get("partial_rotary_factor") or config.get("partial_rotary_factor") or 1
    keys: dict[str, Any] = {
        "rope.dimension_count": int(head_size * share),
        "rope.freq_base": float(rope["rope_theta"]),
    }
    if rope["rope_type"] in ("yarn", "linear"):
        keys |= {
            "rope.scaling.type": rope["rope_type"],
            "rope.scaling.factor": float(rope["factor"]),
        }
    if rope["rope_type"] == "longrope":
        growth = math.log(config["max_position_embeddings"] / rope[ORIGINAL], rope[ORIGINAL])
        keys["rope.scaling.attn_factor"] = rope.get("attention_factor") or math.sqrt(1 + growth)
    if rope["rope_type"] in ("yarn", "longrope"):
        keys[ORIGINAL_KEY] = rope.get(ORIGINAL, config["max_position_embeddings"])
    return keys


def rope_tensors(config: Settings, dimensions: int) -> Factors:
    """The tensors of factors by which llama.cpp divides each frequency."""
    rope = rope_of(config)
    if rope["rope_type"] == "longrope":
        return {
            f"rope_factors_{reach}.weight": np.array(rope[f"{reach}_factor"], np.float32)
            for reach in ("long", "short")
        }
    if rope["rope_type"] != "llama3":
        return {}
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, dimensions, 2) / dimensions)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((rope[ORIGINAL] / wavelengths - low) / (high - low), 0, 1)
    return {"rope_freqs.weight": (1 / ((1 - kept) / rope["factor"] + kept)).astype(np.float32)}


def rope_from_gguf(keys: Settings, factors: Factors) -> dict[str, Any]:
    """A GGUF lacks Llama 3's settings, so the published ones are assumed, and checked later."""
    rope = {"rope_type": "default", "rope_theta": keys.get("rope.freq_base", 1e4)}
    original = {ORIGINAL: keys.get(ORIGINAL_KEY)}
    if "rope_freqs.weight" in factors:
        published = {"low_freq_factor": 1.0, "high_freq_factor": 4.0, ORIGINAL: 8192}
        factor = float(factors["rope_freqs.weight"].max())
        return rope | published | {"rope_type": "llama3", "factor": factor}
    if factors:
        both = {
            f"{r}_factor": factors[f"rope_factors_{r}.weight"].tolist() for r in ("long", "short")
        }
        return rope | original | both | {"rope_type": "longrope"}
    if keys.get("rope.scaling.factor", 0) > 1:
        kind = keys.get("rope.scaling.type", "yarn")
        return rope | original | {"rope_type": kind, "factor": keys["rope.scaling.factor"]}
    return rope
