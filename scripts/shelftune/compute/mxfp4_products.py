"""Products with MXFP4 matrices, and their gradients: in plain torch, and by the fused kernel."""

import threading
from functools import cache
from typing import Any

import torch

from shelftune.models.gguf import mxfp4


@cache
def _pairs(place: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """The two values of each byte, as one integer, which is quicker to look up."""
    with torch.inference_mode(False):
        pairs = [(low, high) for high in mxfp4.VALUES for low in mxfp4.VALUES]
        whole = torch.int32 if dtype.itemsize == 2 else torch.int64
        return torch.tensor(pairs, device=place, dtype=dtype).view(whole).flatten()


@cache
def _buffers(
    _thread: int, count: int, place: torch.device, dtype: torch.dtype
) -> list[torch.Tensor]:
    """Reused, because a buffer for each expert would fragment the heap by gigabytes a layer."""
    with torch.inference_mode(False):
        return [torch.empty(count, dtype=kind, device=place) for kind in (torch.int32, dtype)]


def _unpacked(blocks: torch.Tensor, scales: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The result is valid only until this thread unpacks the next matrix."""
    pairs = _pairs(blocks.device, dtype)
    indices, values = _buffers(threading.get_ident(), blocks.numel(), blocks.device, pairs.dtype)
    torch.index_select(pairs, 0, indices.copy_(blocks.flatten()), out=values)
    powers = torch.exp2(scales.float() - mxfp4.EXPONENT_BIAS).to(dtype)
    return values.view(dtype).view(*scales.shape, 32).mul_(powers[..., None]).flatten(1)


class PlainProduct(torch.autograd.Function):
    """The product with one expert's matrix, which is unpacked in both directions."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, blocks: torch.Tensor, scales: torch.Tensor) -> Any:
        ctx.packed = blocks, scales
        return rows @ _unpacked(blocks, scales, rows.dtype).T

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> Any:
        blocks, scales = ctx.packed
        return grads[0] @ _unpacked(blocks, scales, grads[0].dtype), None, None


def free_buffers() -> None:
    _buffers.cache_clear()


def launch(
    rows: torch.Tensor,
    blocks: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor,
    edges: torch.Tensor,
    backward: bool,
) -> torch.Tensor:
    from shelftune.compute.mxfp4_kernel import constants, load_of, tuned_product

    experts, n, k = *scales.shape[:2], 32 * scales.shape[2]
    outputs = rows.new_empty(len(rows), k if backward else n)

    def grid(tile: dict[str, int]) -> tuple[int, int]:
        # Each expert may end on a tile that is partly empty.
        tiles = min(len(rows), len(rows) // tile["ROWS"] + experts)
        return -(-outputs.shape[1] // tile["COLUMNS"]), tiles

    tensors = rows.contiguous(), blocks, scales, bias, edges, outputs
    fixed = constants(experts, n, k, backward)
    tuned_product[grid](*tensors, load_of(len(rows), experts), **fixed)
    return outputs


class FusedProduct(torch.autograd.Function):
    """The product with all the experts at once. It takes the arguments of `launch`."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, *frozen: torch.Tensor) -> Any:
        ctx.frozen = blocks, scales, bias, edges = frozen
        return launch(rows, blocks, scales, bias, edges, False)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> Any:
        blocks, scales, bias, edges = ctx.frozen
        return launch(grads[0], blocks, scales, bias, edges, True), None, None, None, None
