"""gpt-oss with its experts left in MXFP4, and correct gradients through them.

transformers either unpacks every expert, which triples the model, or uses compiled kernels that
have no backward pass. Here a GPU has a fused kernel for both directions. Elsewhere, one expert at a
time is unpacked.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from accelerate import init_empty_weights
from torch.nn.functional import embedding
from transformers import AutoModelForCausalLM, GptOssConfig

from shelftune.compute.checks import error_of, passes
from shelftune.compute.device import Device
from shelftune.compute.mxfp4_products import FusedProduct, PlainProduct, free_buffers
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.safetensors_file import STORAGE, StoredTensor
from shelftune.runtime.progress import progress

PARTS = ("blocks", "scales", "bias")
# Tokens for each expert, so that the comparison meets both low and high tiles of the kernel.
COMPARED_TOKENS = (1, 24)


class PackedExperts(torch.nn.Module):
    """One layer's experts. The buffers have the same names as the checkpoint's tensors."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.alpha, self.limit = config.swiglu_alpha, config.swiglu_limit
        self.count, self.fused = config.num_local_experts, False
        for kind in ("gate_up", "down"):
            for part in PARTS:
                self.register_buffer(f"{kind}_proj_{part}", torch.empty(0, device="meta"))

    def _parts(self, kind: str) -> list[torch.Tensor]:
        return [self.get_buffer(f"{kind}_proj_{part}") for part in PARTS]

    def gate(self, both: torch.Tensor) -> torch.Tensor:
        """gpt-oss's clamped SwiGLU. The gate and up values alternate."""
        gate = both[:, ::2].clamp(max=self.limit)
        up = both[:, 1::2].clamp(-self.limit, self.limit)
        return (up + 1) * gate * torch.sigmoid(self.alpha * gate)

    def _feed_forward(
        self, project: Callable[[str, torch.Tensor], torch.Tensor], rows: torch.Tensor
    ) -> torch.Tensor:
        return project("down", self.gate(project("gate_up", rows)))

    def _one_by_one(self, rows: torch.Tensor, experts: torch.Tensor) -> torch.Tensor:
        def project(expert: int, kind: str, inputs: torch.Tensor) -> torch.Tensor:
            blocks, scales, bias = (part[expert] for part in self._parts(kind))
            product: torch.Tensor = PlainProduct.apply(inputs, blocks, scales)
            return product + bias

        parts = enumerate(rows.split(experts.bincount().tolist()))
        return torch.cat([self._feed_forward(partial(project, e), p) for e, p in parts if len(p)])

    def _all_at_once(self, rows: torch.Tensor, experts: torch.Tensor) -> torch.Tensor:
        numbers = torch.arange(self.count + 1, device=experts.device)
        edges = torch.searchsorted(experts, numbers, out_int32=True)
        return self._feed_forward(
            lambda kind, inputs: FusedProduct.apply(inputs, *self._parts(kind), edges), rows
        )

    def forward(
        self, states: torch.Tensor, chosen: torch.Tensor, shares: torch.Tensor
    ) -> torch.Tensor:
        experts, order = chosen.flatten().sort(stable=True)
        rows = states.index_select(0, order // chosen.shape[1])
        # The reference values are in float32, of which a GPU's tensor cores would drop bits.
        fused = self.fused and states.dtype.itemsize == 2
        outputs = (self._all_at_once if fused else self._one_by_one)(rows, experts)
        by_token = outputs.index_select(0, order.argsort()).view(*chosen.shape, -1)
        return (by_token * shares[..., None]).sum(1).to(states.dtype)


def kernel_error(experts: PackedExperts, config: Any, device: Device) -> float:
    """How far the fused kernel's results and gradients are from the plain path's, at worst."""
    rng = torch.Generator().manual_seed(0)

    def error(tokens: int) -> float:
        states = torch.randn(tokens, config.hidden_size, generator=rng).to(device.dtype)
        routed = torch.rand(tokens, experts.count, generator=rng).topk(config.num_experts_per_tok)
        chosen, shares = device.put(routed.indices), device.put(routed.values.to(device.dtype))

        def run(fused: bool, inputs: torch.Tensor) -> Any:
            experts.fused = fused
            return experts(inputs, chosen, shares)

        return error_of(partial(run, True), partial(run, False), [device.put(states)])

    return float(np.max([error(each * experts.count) for each in COMPARED_TOKENS]))


def _typed(stored: StoredTensor, values: Any) -> torch.Tensor:
    tensor = torch.from_numpy(values).view(stored.shape)
    return tensor.view(torch.bfloat16) if stored.dtype == "BF16" else tensor


class MappedEmbedding(torch.nn.Module):
    """The table stays in its file, which saves a gigabyte of GPU memory."""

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


@torch.inference_mode(False)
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
    if device.gpu and device.dtype.itemsize == 2:
        compare = partial(kernel_error, model.model.layers[0].mlp.experts, config, device)
        fused = passes("the fused MXFP4 kernel", compare, "one expert at a time")
        free_buffers()
        for layer in model.model.layers:
            layer.mlp.experts.fused = fused
    return model.to(device.place)
