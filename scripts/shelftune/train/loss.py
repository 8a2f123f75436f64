"""The loss of a pack of examples, and its gradients."""

from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch.nn.functional import cross_entropy

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.attention import PackedAttention
from shelftune.train.packs import Pack

LOGITS_AT_ONCE = 1 << 23
FEWEST_ROWS = 128
"""Fewer would spend their time on reading the head's weights."""


def predicting_states(model: Model, device: Device, pack: Pack) -> torch.Tensor:
    ids, positions, sources = (
        torch.from_numpy(part).to(device.place) for part in (pack.ids, pack.positions, pack.sources)
    )
    with device.autocast():
        states = model.get_decoder()(
            input_ids=ids[None],
            position_ids=positions[None],
            packed=PackedAttention.of(pack, device.place),
            use_cache=False,
        )
    hidden: torch.Tensor = states.last_hidden_state[0]
    return hidden.index_select(0, sources)


def _losses(
    model: Model, device: Device, pack: Pack, hidden: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """A few rows of states, and their loss. Logits exist only for labels, and for these rows."""
    head = model.get_output_embeddings()
    labels, weights = (torch.from_numpy(p).to(device.place) for p in (pack.labels, pack.weights))
    parts = -(-len(labels) // max(FEWEST_ROWS, LOGITS_AT_ONCE // head.out_features))
    chunks = (tensor.chunk(parts) for tensor in (hidden.detach(), labels, weights))
    for rows, wanted, weight in zip(*chunks, strict=True):
        with device.autocast():
            losses = cross_entropy(head(rows.requires_grad_()).float(), wanted, reduction="none")
        yield rows, (losses * weight).sum()


def summed_loss(model: Model, device: Device, pack: Pack) -> float:
    with torch.no_grad():
        hidden = predicting_states(model, device, pack)
        return sum(loss.item() for _, loss in _losses(model, device, pack, hidden))


def _through_head(
    model: Model, device: Device, scale: float, pack: Pack
) -> tuple[float, torch.Tensor, torch.Tensor]:
    """The summed loss, the predicting states, and the gradient there of `scale` times it."""
    hidden = predicting_states(model, device, pack)
    total = torch.zeros((), device=device.place)
    grads = []
    for rows, loss in _losses(model, device, pack, hidden):
        (loss * scale).backward()
        grads.append(cast(torch.Tensor, rows.grad))
        total += loss.detach()
    return total.item(), hidden, torch.cat(grads)


def add_gradients(model: Model, device: Device, scale: float, pack: Pack) -> float:
    """Add to each weight's own, so that no second set exists. Returns the summed loss."""
    total, hidden, grad = _through_head(model, device, scale, pack)
    hidden.backward(grad)
    return total


def gradients(
    model: Model, weights: Sequence[torch.Tensor], device: Device, scale: float, pack: Pack
) -> tuple[float, tuple[torch.Tensor, ...]]:
    """The same for a CPU worker, which must not write to what the others share."""
    total, hidden, grad = _through_head(model, device, scale, pack)
    return total, torch.autograd.grad(hidden, weights, grad)
