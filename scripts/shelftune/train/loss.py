"""The loss of a pack of examples, and its gradients.

A new term is a function and a row in TERMS. examples.WEIGHTS gives it to kinds of examples.
"""

from collections.abc import Callable, Iterator
from typing import cast

import torch
from torch.nn.functional import cross_entropy, kl_div

from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.train.attention import predicting_states
from shelftune.train.packs import Pack

LOGITS_AT_ONCE = 1 << 23
FEWEST_ROWS = 128
"""With fewer rows in a chunk, most of the time would go on reading the head's weights."""
LEAST_REST = 1e-6
"""Below this, the probability outside the top tokens is lost in float32's rounding."""

ChunkLoss = Callable[[torch.Tensor, slice], torch.Tensor]
"""Takes the logits for a slice of a pack's labels, and returns a loss for each label."""
Term = Callable[[Model, Device, Pack], ChunkLoss]
"""Called once for a pack, so that it can first work out what its chunks share."""


def next_token(_model: Model, device: Device, pack: Pack) -> ChunkLoss:
    labels = device.put(pack.labels)
    return lambda logits, chunk: cross_entropy(logits, labels[chunk], reduction="none")


def kl_to_base(_model: Model, device: Device, pack: Pack) -> ChunkLoss:
    """KL divergence from the base's stored top tokens, with all other tokens as one more."""
    ids, stored = device.put(pack.top_ids), device.put(pack.top_logprobs)

    def with_rest(logprobs: torch.Tensor) -> torch.Tensor:
        rest = 1 - logprobs.exp().sum(-1, keepdim=True)
        return torch.cat([logprobs, rest.clamp(min=LEAST_REST).log()], -1)

    def loss(logits: torch.Tensor, chunk: slice) -> torch.Tensor:
        own, target = (
            with_rest(logits.log_softmax(-1).gather(-1, ids[chunk])),
            with_rest(stored[chunk]),
        )
        return kl_div(own, target, reduction="none", log_target=True).sum(-1)

    return loss


TERMS: dict[str, Term] = {"cross_entropy": next_token, "kl": kl_to_base}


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


@torch.no_grad()
def summed_loss(model: Model, device: Device, pack: Pack) -> float:
    hidden = predicting_states(model, device, pack)
    return sum(loss.item() for _, loss in _losses(model, device, pack, hidden))


def through_head(
    model: Model, device: Device, scale: torch.Tensor, pack: Pack
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The summed loss, the predicting states, and the gradient there of `scale` times the loss."""
    hidden = predicting_states(model, device, pack)
    total = torch.zeros((), device=device.place)
    grads = []
    for rows, loss in _losses(model, device, pack, hidden):
        (loss * scale).backward()
        grads.append(cast(torch.Tensor, rows.grad))
        total += loss.detach()
    return total, hidden, torch.cat(grads)
