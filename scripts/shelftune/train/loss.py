"""The loss of a pack of examples, and its gradients."""

from collections.abc import Iterator, Sequence
from typing import cast

import torch

from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.train.attention import predicting_states
from shelftune.train.packs import Pack
from shelftune.train.terms import TERMS

LOGITS_AT_ONCE = 1 << 23
FEWEST_ROWS = 128
"""With fewer rows in a chunk, most of the time would go on reading the head's weights."""


def _losses(
    model: Model, device: Device, pack: Pack, hidden: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Yield chunks of hidden states with their loss, so that all logits never exist at once."""
    head, vocabulary = head_of(model), model.get_output_embeddings().out_features
    terms = [
        (TERMS[name](model, device, pack), device.put(weights))
        for name, weights in pack.weights.items()
    ]
    parts = -(-len(hidden) // max(FEWEST_ROWS, LOGITS_AT_ONCE // vocabulary))
    start = 0
    for rows in hidden.detach().chunk(parts):
        chunk = slice(start, start := start + len(rows))
        with device.autocast():
            logits = head(rows.requires_grad_()).float()
            losses = [(term(logits, chunk) * weights[chunk]).sum() for term, weights in terms]
        del logits
        yield rows, torch.stack(losses).sum()


def added_up(losses: Sequence[torch.Tensor]) -> float:
    """Reading a value waits for the GPU, so all are read together."""
    return float(sum(torch.stack(list(losses)).tolist())) if losses else 0.0


def summed_loss(model: Model, device: Device, pack: Pack) -> float:
    with torch.no_grad():
        hidden = predicting_states(model, device, pack)
        return added_up([loss for _, loss in _losses(model, device, pack, hidden)])


def _through_head(
    model: Model, device: Device, scale: torch.Tensor, pack: Pack
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The summed loss, the predicting states, and the gradient there of `scale` times it."""
    hidden = predicting_states(model, device, pack)
    total = torch.zeros((), device=device.place)
    grads = []
    for rows, loss in _losses(model, device, pack, hidden):
        (loss * scale).backward()
        grads.append(cast(torch.Tensor, rows.grad))
        total += loss.detach()
    return total, hidden, torch.cat(grads)


def add_gradients(model: Model, device: Device, scale: torch.Tensor, pack: Pack) -> torch.Tensor:
    """Accumulate into each weight's `grad`, with no second copy. Returns the summed loss."""
    total, hidden, grad = _through_head(model, device, scale, pack)
    hidden.backward(grad)
    return total


def gradients(
    model: Model, weights: Sequence[torch.Tensor], device: Device, scale: torch.Tensor, pack: Pack
) -> tuple[torch.Tensor, tuple[torch.Tensor, ...]]:
    """Return the loss and gradients, for a CPU worker that must not write to shared weights."""
    total, hidden, grad = _through_head(model, device, scale, pack)
    return total, torch.autograd.grad(hidden, weights, grad)
