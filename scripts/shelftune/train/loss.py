"""The loss of a pack of examples, and its gradients."""

from collections.abc import Iterator, Sequence

import torch
from torch.nn.functional import cross_entropy

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.attention import Sight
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
            sight=Sight.of(pack, device.place),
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


def gradients(
    model: Model, weights: Sequence[torch.Tensor], device: Device, scale: float, pack: Pack
) -> tuple[float, tuple[torch.Tensor, ...]]:
    """The summed loss, and the gradients of `scale` times it."""
    hidden = predicting_states(model, device, pack)
    total = torch.zeros((), device=device.place)
    slopes: list[torch.Tensor] = []
    for rows, loss in _losses(model, device, pack, hidden):
        slopes += torch.autograd.grad(loss * scale, rows)
        total += loss.detach()
    return total.item(), torch.autograd.grad(hidden, weights, torch.cat(slopes))
