"""Checkpoints of published shapes and file layouts, with random weights."""

import json
import math
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM

from shelftune.models.checkpoint import Checkpoint
from shelftune.models.safetensors_file import Pending, write_safetensors
from shelftune.models.tokenizer_from_gguf import pre_tokenizer

GPT_OSS_20B: dict[str, Any] = {
    "model_type": "gpt_oss",
    "num_hidden_layers": 24,
    "hidden_size": 2880,
    "intermediate_size": 2880,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "vocab_size": 201_088,
    "num_local_experts": 32,
    "num_experts_per_tok": 4,
    "sliding_window": 128,
    "max_position_embeddings": 131_072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 150_000.0,
    "rope_scaling": {"rope_type": "yarn", "factor": 32.0, "original_max_position_embeddings": 4096},
    "quantization_config": {"quant_method": "mxfp4"},
}
TINYLLAMA: dict[str, Any] = {
    "model_type": "llama",
    "num_hidden_layers": 22,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 64,
    "vocab_size": 32_000,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-5,
}
HARMONY = ["<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|return|>", "<|call|>"]
PIECE = 1 << 22


def _pieces(name: str, dtype: str, count: int) -> Iterator[NDArray[Any]]:
    """One random piece, repeated. Drawing 14 GB would take longer than what is measured."""
    random, size = np.random.default_rng(list(name.encode())), min(count, PIECE)
    piece: NDArray[Any]
    if dtype == "U8":
        low, high = (118, 120) if name.endswith("scales") else (0, 256)
        piece = random.integers(low, high, size, np.uint8)
    else:
        piece = random.standard_normal(size, np.float32) * 0.02 + ("norm" in name)
        piece = (piece.view(np.uint32) >> 16).astype(np.uint16) if dtype == "BF16" else piece
    for start in range(0, count, size):
        yield piece[: count - start]


def _write(path: Path, shapes: dict[str, tuple[int, ...]], floats: str) -> None:
    tensors = []
    for name, shape in shapes.items():
        dtype = "U8" if name.endswith(("_blocks", "_scales")) else floats
        tensors.append(Pending(name, dtype, shape, partial(_pieces, name, dtype, math.prod(shape))))
    write_safetensors(path, tensors, f"Drawing {path.name}")


def _shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """The tensors of transformers' model, with any MXFP4 experts as they are published."""
    keys = {key: value for key, value in config.items() if key != "quantization_config"}
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**deepcopy(keys)))
    shapes: dict[str, tuple[int, ...]] = {}
    for name, weight in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            groups = weight.shape[0], weight.shape[2], weight.shape[1] // 32
            shapes |= {f"{name}_blocks": (*groups, 16), f"{name}_scales": groups}
        else:
            shapes[name] = tuple(weight.shape)
    return shapes


def random_base(folder: Path, config: dict[str, Any]) -> Checkpoint:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"]
    tokenizer = Tokenizer(models.BPE({text: n for n, text in enumerate(letters)}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizer("gpt-4o")
    tokenizer.add_special_tokens(HARMONY)
    tokenizer.save(str(folder / "tokenizer.json"))
    _write(folder / "model.safetensors", _shapes(config), "BF16")
    return Checkpoint(folder.name, folder, folder.name)


def random_adapter(folder: Path, config: dict[str, Any], rank: int) -> None:
    folder.mkdir()
    shapes: dict[str, tuple[int, ...]] = {}
    for name, shape in _shapes(config).items():
        if name.endswith("_proj.weight"):
            module = f"base_model.model.{name.removesuffix('.weight')}"
            shapes[f"{module}.lora_A.weight"] = (rank, shape[1])
            shapes[f"{module}.lora_B.weight"] = (shape[0], rank)
    _write(folder / "adapter_model.safetensors", shapes, "F32")
    (folder / "adapter_config.json").write_text(json.dumps({"r": rank, "lora_alpha": 2 * rank}))
