"""The loss of a pack of examples, and its gradients."""

from collections.abc import Iterator, Sequence
from typing import cast

import torch

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.attention import PackedAttention
from shelftune.train.packs import Pack
from shelftune.train.terms import TERMS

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
    terms = [
        (TERMS[name](model, device, pack), torch.from_numpy(weights).to(device.place))
        for name, weights in pack.weights.items()
    ]
    parts = -(-len(hidden) // max(FEWEST_ROWS, LOGITS_AT_ONCE // head.out_features))
    start = 0
    for rows in hidden.detach().chunk(parts):
        chunk = slice(start, start := start + len(rows))
        with device.autocast():
            logits = head(rows.requires_grad_()).float()
            losses = [(term(logits, chunk) * weights[chunk]).sum() for term, weights in terms]
        del logits
        yield rows, torch.stack(losses).sum()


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
