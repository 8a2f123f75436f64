"""The terms of the loss. A new one is a function and a row in TERMS.

examples.WEIGHTS says how much each term counts for each kind of example.
"""

from collections.abc import Callable

import torch
from torch.nn.functional import cross_entropy

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.packs import Pack

ChunkLoss = Callable[[torch.Tensor, slice], torch.Tensor]
"""From the logits for a slice of a pack's labels, to a loss for each of those labels."""
Term = Callable[[Model, Device, Pack], ChunkLoss]
"""Called once for a pack, so that it can first work out what its chunks share."""


def next_token(_model: Model, device: Device, pack: Pack) -> ChunkLoss:
    labels = device.put(pack.labels)
    return lambda logits, chunk: cross_entropy(logits, labels[chunk], reduction="none")


TERMS: dict[str, Term] = {"cross_entropy": next_token}
