"""The loss of a pack of examples, and its gradients.

A new term is a function and a row in TERMS. examples.WEIGHTS gives it to kinds of examples.
"""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
import torch
from torch.nn.functional import kl_div

from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.train.packs import Pack

LOGITS_AT_ONCE = 1 << 23
FEWEST_ROWS = 128
"""With fewer rows in a chunk, most of the time would go on reading the head's weights."""
LEAST_REST = 1e-6
"""Below this, the probability outside the top tokens is lost in float32's rounding."""

ChunkLoss = Callable[[torch.Tensor, slice], torch.Tensor]
"""Returns a loss for each label in a slice of a pack's labels.

It takes the model's log-probabilities: of the label, and then of the base's top tokens.
"""
Term = Callable[[Device, Pack], ChunkLoss]
"""Called once for a pack, so that it can first work out what its chunks share."""


class LogProbabilities(torch.autograd.Function):
    """`log_softmax(-1).gather(1, ids)`, with only the gathered logits widened to float32.

    The other tokens stay in 16 bits. They matter only through their sum, so little is lost.
    """

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, ids: torch.Tensor) -> Any:
        chosen, others = logits.gather(1, ids).float(), logits.scatter(1, ids, -torch.inf)
        peak = others.amax(1, keepdim=True)
        rest = others.sub_(peak).exp_().sum(1, keepdim=True, dtype=torch.float32).log() + peak
        same = ids[:, :, None] == ids[:, None]  # An id that is repeated must count once.
        total = torch.cat([chosen - same.sum(2).log(), rest], 1).logsumexp(1, keepdim=True)
        ctx.held = others, (peak - total).exp(), ids, same, (chosen - total).exp()
        return chosen - total

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> Any:
        others, factor, ids, same, probabilities = ctx.held
        del ctx.held
        total = grads[0].sum(1, keepdim=True)
        chosen = (same * grads[0][:, None]).sum(2) - total * probabilities
        others.mul_((-total * factor).to(others.dtype))
        return others.scatter_(1, ids, chosen.to(others.dtype)), None


def next_token(_device: Device, _pack: Pack) -> ChunkLoss:
    return lambda logprobs, _: -logprobs[:, 0]


def kl_to_base(device: Device, pack: Pack) -> ChunkLoss:
    """KL divergence from the base's stored top tokens, with all other tokens as one more."""

    def with_rest(logprobs: torch.Tensor) -> torch.Tensor:
        rest = 1 - logprobs.exp().sum(-1, keepdim=True)
        return torch.cat([logprobs, rest.clamp(min=LEAST_REST).log()], -1)

    target = with_rest(device.put(pack.top_logprobs))

    def loss(logprobs: torch.Tensor, chunk: slice) -> torch.Tensor:
        own = with_rest(logprobs[:, 1:])
        return kl_div(own, target[chunk], reduction="none", log_target=True).sum(-1)

    return loss


TERMS: dict[str, Term] = {"cross_entropy": next_token, "kl": kl_to_base}


def _losses(
    model: Model, device: Device, pack: Pack, hidden: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Yield chunks of hidden states with their loss, so that all logits never exist at once."""
    head, vocabulary = head_of(model), model.get_output_embeddings().out_features
    terms = [(TERMS[name](device, pack), device.put(w)) for name, w in pack.weights.items()]
    ids = device.put(np.column_stack([pack.labels, pack.top_ids]))
    fewest = FEWEST_ROWS * (2 if device.gpu else 1)
    parts = -(-len(hidden) // max(fewest, LOGITS_AT_ONCE // vocabulary))
    start = 0
    for rows in hidden.detach().chunk(parts):
        chunk = slice(start, start := start + len(rows))
        with device.autocast():
            logits = head(rows.requires_grad_())
        logprobs = LogProbabilities.apply(logits, ids[chunk])
        del logits
        losses = [(term(logprobs, chunk) * weights[chunk]).sum() for term, weights in terms]
        yield rows, torch.stack(losses).sum()


def summed_loss(model: Model, device: Device, pack: Pack, hidden: torch.Tensor) -> torch.Tensor:
    return torch.stack([loss for _, loss in _losses(model, device, pack, hidden)]).sum()


def through_head(
    model: Model, device: Device, pack: Pack, hidden: torch.Tensor, scale: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The summed loss, and the gradient of `scale` times the loss at the predicting states."""
    total = torch.zeros((), device=device.place)
    grads = []
    for rows, loss in _losses(model, device, pack, hidden):
        loss.backward(scale)
        grads.append(cast(torch.Tensor, rows.grad))
        total += loss.detach()
    return total, torch.cat(grads)
