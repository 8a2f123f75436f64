"""A GGUF as a checkpoint to train on, for users who have nothing else: the reverse of to_gguf.py.

transformers' `gguf_file=` cannot replace this. It holds the whole model in memory, fails on
gpt-oss, and drops Qwen3's head size and the rope scaling of Llama 3 and Phi-3.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.dialect import standardized
from shelftune.models.families import FAMILIES, unsupported
from shelftune.models.family import SHAPE_KEYS
from shelftune.models.gguf import mxfp4
from shelftune.models.gguf.file import ARCHITECTURE, Tensor, TensorType, read_gguf
from shelftune.models.rope import rope_from_gguf
from shelftune.models.safetensors_file import Pending, write_safetensors
from shelftune.models.source import model_identity
from shelftune.models.to_gguf import ToGguf, is_matrix
from shelftune.models.tokenizer_from_gguf import tokenizer_from_gguf
from shelftune.runtime.files import replacing, write_text

# gguf's name map has many libraries' names for each tensor, so it cannot simply be inverted.
LAYER_MODULES = (
    *("input_layernorm", "post_attention_layernorm", "self_attn.q_norm", "self_attn.k_norm"),
    *(f"self_attn.{kind}_proj" for kind in ("q", "k", "v", "qkv", "o")),
    *("self_attn.sinks", "mlp.gate_proj", "mlp.down_proj", "mlp.router"),
)


def _config(
    metadata: Mapping[str, Any], tensors: Mapping[str, Tensor], name: str
) -> dict[str, Any]:
    architecture = metadata[ARCHITECTURE]
    kinds = {family.architecture: kind for kind, family in FAMILIES.items() if family.unpacks}
    kind = kinds.get(architecture)
    keys = {key.removeprefix(f"{architecture}."): value for key, value in metadata.items()}
    if kind is None or (keys.get("expert_count") and not FAMILIES[kind].has_packed_experts):
        raise UserError(
            f"{name} has the architecture {architecture}, and shelftune can train on a GGUF alone "
            f"only if it is one of {', '.join(kinds)}. Name the model that it was made from in "
            "`base.model`."
        )
    names = {**SHAPE_KEYS, **FAMILIES[kind].keys}
    config = {own: keys[key] for key, own in names.items() if keys.get(key)}
    factors = {n: t.values()[0] for n, t in tensors.items() if n.startswith("rope_")}
    config["rope_parameters"] = rope_from_gguf(keys, factors)
    config |= FAMILIES[kind].config_from_gguf(keys)
    if {t.type for t in tensors.values() if t.name.endswith("_exps.weight")} == {TensorType.MXFP4}:
        config["quantization_config"] = {"quant_method": "mxfp4"}
    return {key: value for key, value in config.items() if value is not None} | {
        "attention_bias": "blk.0.attn_q.bias" in tensors,
        "model_type": kind,
        "vocab_size": tensors["token_embd.weight"].shape[0],
        "tie_word_embeddings": "output.weight" not in tensors,
        "pad_token_id": None,
    }


def _dense(to_gguf: ToGguf, original: str, tensor: Tensor, half: TensorType) -> Pending:
    type_ = half if is_matrix(tensor.name, tensor.shape) else TensorType.F32

    def pieces() -> Iterator[NDArray[Any]]:
        if tensor.name.split(".")[-2] in to_gguf.family.interleaved_heads:
            yield gguf.quantize(to_gguf.restored(tensor), type_)
        else:
            yield from (gguf.quantize(tensor.values(rows), type_) for rows in tensor.blocks())

    return Pending(original, type_.name, tensor.shape, pieces)


def _experts(tensors: Mapping[str, Tensor], layer: int, kind: str) -> Iterator[Pending]:
    weights, biases = (
        [tensors[f"blk.{layer}.ffn_{one}_exps.{part}"] for one in kind.split("_")]
        for part in ("weight", "bias")
    )
    experts, outputs, inputs = weights[0].shape
    shape = (experts, outputs * len(weights), inputs // 32)

    def packed(part: int) -> Iterator[NDArray[Any]]:
        for rows in weights[0].blocks():
            yield np.stack([mxfp4.from_gguf(weight.stored(rows))[part] for weight in weights], 1)

    name = f"model.layers.{layer}.mlp.experts.{kind}_proj"
    yield Pending(f"{name}_blocks", "U8", (*shape, 16), partial(packed, 0))
    yield Pending(f"{name}_scales", "U8", shape, partial(packed, 1))
    yield Pending(
        f"{name}_bias", "F32", shape[:2], lambda: [np.stack([b.values() for b in biases], 2)]
    )


def _weights(base: Checkpoint, tensors: Mapping[str, Tensor]) -> list[Pending]:
    to_gguf, layers = ToGguf(base), range(base.config["num_hidden_layers"])
    # Phi-3's gate_up_proj takes the GGUF name of Llama's up_proj.
    up = "mlp.up_proj" if "blk.0.ffn_gate.weight" in tensors else "mlp.gate_up_proj"
    modules = ["model.embed_tokens", "model.norm", "lm_head"]
    modules += [f"model.layers.{n}.{module}" for n in layers for module in (*LAYER_MODULES, up)]
    originals = [module + ending for module in modules for ending in ("", ".weight", ".bias")]
    # gpt-oss overflows in float16.
    wide = base.quantization or tensors["token_embd.weight"].type == TensorType.BF16
    pending = [
        _dense(to_gguf, original, tensors[name], TensorType.BF16 if wide else TensorType.F16)
        for original in originals
        if (name := to_gguf.name(original) or "") in tensors
    ]
    if base.quantization:
        kinds = ("gate_up", "down")
        pending += [one for n in layers for kind in kinds for one in _experts(tensors, n, kind)]
    return pending


def from_gguf(path: Path, name: str, check: Callable[[Checkpoint], None]) -> Checkpoint:
    """`check` may refuse the model before its weights are written."""
    identity = model_identity(str(path))
    found = Checkpoint(name, (STORE / "bases" / identity).absolute(), identity)
    if found.is_complete():
        check(found)
        return found
    entries, tensors = standardized(*read_gguf(path))
    metadata = {key: item.value for key, item in entries.items()}
    with replacing(found.folder) as scratch:
        try:
            write_text(scratch / "config.json", json.dumps(_config(metadata, tensors, name)))
            tokenizer_from_gguf(metadata, name, scratch)
            check(draft := Checkpoint(name, scratch, identity))
            weights = _weights(draft, tensors)
        except KeyError as error:
            raise unsupported(name, f"is a GGUF without {error}") from error
        write_safetensors(scratch / "model.safetensors", weights, f"Unpacking {name}")
    return found
