"""The terms of the loss. A new one is a function and a row in TERMS.

examples.WEIGHTS says how much each term counts for each kind of example.
"""

from collections.abc import Callable

import torch
from torch.nn.functional import cross_entropy, kl_div

from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.train.attention import predicting_states
from shelftune.train.lora import adapter_off
from shelftune.train.packs import Pack

ChunkLoss = Callable[[torch.Tensor, slice], torch.Tensor]
"""Takes the logits for a slice of a pack's labels, and returns a loss for each label."""
Term = Callable[[Model, Device, Pack], ChunkLoss]
"""Called once for a pack, so that it can first work out what its chunks share."""


def next_token(_model: Model, device: Device, pack: Pack) -> ChunkLoss:
    labels = device.put(pack.labels)
    return lambda logits, chunk: cross_entropy(logits, labels[chunk], reduction="none")


def kl_to_base(model: Model, device: Device, pack: Pack) -> ChunkLoss:
    """KL divergence from the base, which is the model with its adapter off."""
    assert pack.base_view
    with torch.no_grad(), adapter_off():
        states = predicting_states(model, device, pack.base_view)
    head, counted = head_of(model), pack.weights["kl"].nonzero()[0]
    places = device.put(counted)

    def loss(logits: torch.Tensor, chunk: slice) -> torch.Tensor:
        first, last = counted.searchsorted([chunk.start, chunk.stop])
        rows = places[first:last] - chunk.start
        with torch.no_grad():
            target = head(states[first:last]).float().log_softmax(-1)
        own = logits.index_select(0, rows).log_softmax(-1)
        divergence = kl_div(own, target, reduction="none", log_target=True).sum(-1)
        return logits.new_zeros(len(logits)).index_add(0, rows, divergence)

    return loss


TERMS: dict[str, Term] = {"cross_entropy": next_token, "kl": kl_to_base}
