"""Qwen3.5's recurrent layers. On a GPU, transformers gives them to flash-linear-attention."""

import importlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.functional import softplus

from shelftune.compute.checks import error_of, passes
from shelftune.compute.device import Device

RULES = "torch_chunk_gated_delta_rule", "torch_recurrent_gated_delta_rule"
CHECKED_TOKENS = 100
"""More than one chunk, and no whole number of them."""


def _code() -> Any:
    return importlib.import_module("transformers.models.qwen3_5.modeling_qwen3_5")


def plain_rule(rule: Any) -> Any:
    """transformers' own function, out of the wrappers that would choose a kernel for it."""
    if isinstance(rule, torch.nn.Module):
        rule = inspect.getclosurevars(type(rule).forward).nonlocals["func"]
    return inspect.unwrap(rule)


def _rule_error(config: Any, device: Device) -> float:
    importlib.import_module("fla.ops.gated_delta_rule")  # Without it transformers is silently slow.
    rng, rows = torch.Generator().manual_seed(0), (2, CHECKED_TOKENS)
    keys = *rows, config.linear_num_key_heads, config.linear_key_head_dim
    values = *rows, config.linear_num_value_heads, config.linear_value_head_dim
    q, k, v = (torch.randn(shape, generator=rng) for shape in (keys, keys, values))
    decay, beta = torch.rand(2, *values[:3], generator=rng)
    inputs = [device.put(tensor.to(device.dtype)) for tensor in (q, k, v, beta)]
    inputs.append(device.put(-decay / 4))

    def run(chunked: Any, recurrent: Any, q: Any, k: Any, v: Any, beta: Any, g: Any) -> Any:
        """A prompt, as in training, and then a step of decoding, which has no backward pass."""
        options = {"use_qk_l2norm_in_kernel": True, "output_final_state": True}
        read, state = chunked(q, k, v, g=g, beta=beta, **options)
        with torch.no_grad():
            q, k, v, beta, g = (tensor[:, :1] for tensor in (q, k, v, beta, g))
            step, _ = recurrent(q, k, v, g=g, beta=beta, initial_state=state.clone(), **options)
        return read, step.detach().requires_grad_()

    fast = [getattr(_code(), rule) for rule in RULES]
    return error_of(partial(run, *fast), partial(run, *map(plain_rule, fast)), inputs)


@torch.inference_mode(False)
def check_delta_rule(config: Any, device: Device) -> None:
    """Make transformers use its own code, unless flash-linear-attention agrees with it here."""
    if not device.gpu or config.model_type != "qwen3_5_text":
        return
    compare, name = partial(_rule_error, config, device), "flash-linear-attention"
    if device.dtype.itemsize != 2 or not passes(name, compare, "plain torch"):
        for rule in RULES:
            setattr(_code(), rule, plain_rule(getattr(_code(), rule)))


def packed_delta_net(layer: Any, states: torch.Tensor, by_example: Callable[..., Any]) -> Any:
    """The layer's forward pass on a pack, with its projections done once for a shared prefix.

    `by_example(function, row)` applies a causal function to each example of the row alone.
    """
    code, heads = _code(), layer.num_v_heads

    def recur(batch: torch.Tensor) -> Any:
        mixed, a, b = batch.split([layer.conv_dim, heads, heads], -1)
        mixed = code.causal_conv1d_forward(layer.conv1d, mixed.mT, None, 0, layer.activation).mT
        q, k, v = mixed.split([layer.key_dim, layer.key_dim, layer.value_dim], -1)
        q, k = (part.unflatten(-1, (-1, layer.head_k_dim)) for part in (q, k))
        decay = -layer.A_log.float().exp() * softplus(a.float() + layer.dt_bias)
        rule = getattr(code, RULES[0])
        # The reference values are in float32, of which a GPU's tensor cores would drop bits.
        rule = plain_rule(rule) if batch.is_cuda and batch.dtype == torch.float32 else rule
        options = {"g": decay, "beta": b.sigmoid(), "use_qk_l2norm_in_kernel": True}
        return rule(q, k, v.unflatten(-1, (heads, -1)), **options)[0]

    projections = layer.in_proj_qkv, layer.in_proj_a, layer.in_proj_b
    read = by_example(recur, torch.cat([project(states) for project in projections], -1))
    gates = layer.in_proj_z(states).view_as(read)
    return layer.out_proj(layer.norm(read, gates).flatten(2))
