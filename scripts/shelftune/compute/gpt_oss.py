"""gpt-oss with its experts left in MXFP4, and correct gradients through them.

transformers either unpacks every expert, which triples the model, or uses compiled kernels that
have no backward pass. Here one expert at a time is unpacked, on the way forward and again back.
"""

import math
import threading
from functools import cache
from typing import Any

import numpy as np
import torch
from accelerate import init_empty_weights
from torch.nn.functional import embedding
from transformers import AutoModelForCausalLM, GptOssConfig

from shelftune.compute.device import Device
from shelftune.errors import UserError
from shelftune.gguf import mxfp4
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.safetensors_file import STORAGE, StoredTensor
from shelftune.progress import progress


@cache
def _pairs(place: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """The two values of each byte, as one integer, which is the quicker to look up."""
    with torch.inference_mode(False):
        pairs = [(low, high) for high in mxfp4.VALUES for low in mxfp4.VALUES]
        whole = torch.int32 if dtype.itemsize == 2 else torch.int64
        return torch.tensor(pairs, device=place, dtype=dtype).view(whole).flatten()


@cache
def _buffers(
    _thread: int, count: int, place: torch.device, dtype: torch.dtype
) -> list[torch.Tensor]:
    """Made once. Made for each expert, they would fragment a CPU's heap by gigabytes a layer."""
    with torch.inference_mode(False):
        return [torch.empty(count, dtype=kind, device=place) for kind in (torch.int32, dtype)]


def _unpacked(blocks: torch.Tensor, scales: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """It holds only until this thread unpacks the next."""
    pairs = _pairs(blocks.device, dtype)
    indices, values = _buffers(threading.get_ident(), blocks.numel(), blocks.device, pairs.dtype)
    torch.index_select(pairs, 0, indices.copy_(blocks.flatten()), out=values)
    powers = torch.exp2(scales.float() - mxfp4.EXPONENT_BIAS).to(dtype)
    return values.view(dtype).view(*scales.shape, 32).mul_(powers[..., None]).flatten(1)


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, blocks: torch.Tensor, scales: torch.Tensor) -> Any:
        ctx.packed = blocks, scales
        return rows @ _unpacked(blocks, scales, rows.dtype).T

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> Any:
        blocks, scales = ctx.packed
        return grads[0] @ _unpacked(blocks, scales, grads[0].dtype), None, None


class PackedExperts(torch.nn.Module):
    """Its buffers have the checkpoint's names, and are set from it."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.alpha, self.limit = config.swiglu_alpha, config.swiglu_limit
        for kind in ("gate_up", "down"):
            for part in ("blocks", "scales", "bias"):
                self.register_buffer(f"{kind}_proj_{part}", torch.empty(0, device="meta"))

    def _project(self, kind: str, expert: int, rows: torch.Tensor) -> torch.Tensor:
        blocks, scales, bias = (
            self.get_buffer(f"{kind}_proj_{part}")[expert] for part in ("blocks", "scales", "bias")
        )
        product: torch.Tensor = _PackedProduct.apply(rows, blocks, scales)
        return product + bias

    def forward(
        self, states: torch.Tensor, chosen: torch.Tensor, shares: torch.Tensor
    ) -> torch.Tensor:
        # Sorting the choices by expert costs one wait for the GPU, and not one for each expert.
        order = chosen.flatten().argsort(stable=True)
        counts = chosen.flatten().bincount().tolist()
        rows = states.index_select(0, order // chosen.shape[1])
        outputs = []
        for expert, part in enumerate(rows.split(counts)):
            if len(part):
                both = self._project("gate_up", expert, part)
                gate = both[:, ::2].clamp(max=self.limit)
                up = both[:, 1::2].clamp(-self.limit, self.limit)
                hidden = (up + 1) * gate * torch.sigmoid(self.alpha * gate)
                outputs.append(self._project("down", expert, hidden))
        by_token = torch.cat(outputs).index_select(0, order.argsort()).view(*chosen.shape, -1)
        return (by_token * shares[..., None]).sum(1).to(states.dtype)


def _typed(stored: StoredTensor, values: Any) -> torch.Tensor:
    tensor = torch.from_numpy(values).view(stored.shape)
    return tensor.view(torch.bfloat16) if stored.dtype == "BF16" else tensor


class MappedEmbedding(torch.nn.Module):
    """The table stays in its file, which saves a gigabyte of the card."""

    on_host = True

    def __init__(self, stored: StoredTensor, device: Device) -> None:
        super().__init__()
        size = math.prod(stored.shape)
        mapped = np.memmap(stored.path, STORAGE[stored.dtype], "c", stored.offset, size)
        self._table, self._device = _typed(stored, mapped), device

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        rows = embedding(ids.cpu(), self._table)
        widened = rows.dtype != self._table.dtype  # For the reference values.
        return self._device.put(rows if widened else rows.to(self._device.dtype))


def load_packed(checkpoint: Checkpoint, device: Device) -> Any:
    keys = {key: value for key, value in checkpoint.config.items() if key != "quantization_config"}
    config: Any = GptOssConfig.from_dict(keys)
    # ggml rounds the ends of YaRN's ramp to whole dimensions, and the model is trained as served.
    config.rope_parameters["truncate"] = True
    with init_empty_weights(include_buffers=False):
        model = AutoModelForCausalLM.from_config(config, dtype=device.dtype)
    for layer in model.model.layers:
        layer.mlp.experts = PackedExperts(config)
    try:
        table = checkpoint.tensors["model.embed_tokens.weight"]
        model.set_input_embeddings(MappedEmbedding(table, device))
        wanted = [checkpoint.tensors[name] for name in model.state_dict()]
    except KeyError as error:
        raise UserError(f"{checkpoint.name} lacks the tensor {error}. Get it again.") from error
    with progress(f"Loading {checkpoint.name}", len(wanted), "tensors") as task:
        for stored in wanted:
            values = _typed(stored, stored.raw()).to(device.place)
            values = values if stored.dtype == "U8" else values.to(device.dtype)
            owner, _, name = stored.name.rpartition(".")
            packed = owner.endswith(".experts")
            setattr(
                model.get_submodule(owner), name, values if packed else torch.nn.Parameter(values)
            )
            task.advance()
    return model.to(device.place)
