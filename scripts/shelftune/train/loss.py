"""The loss of a pack of examples, and its gradients."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.train.examples import Example

LOGITS_AT_ONCE = 1 << 24


def backward(model: Model, pack: Sequence[Example], weight: float, device: Device) -> float:
    """Add the gradients of `weight` times the summed loss. Returns the sum itself.

    The examples run as one row with no padding, and logits exist only where there is a label.
    """

    def row(parts: Sequence[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(device.place, torch.long)

    ids = row([example.ids for example in pack])
    positions = row([np.arange(len(example)) for example in pack])
    targets = row([example.trained for example in pack]).nonzero()[:, 0]
    decoder, head = model.get_decoder(), model.get_output_embeddings()
    with device.autocast():
        states = decoder(
            input_ids=ids[None],
            position_ids=positions[None],
            example_lengths=[len(example) for example in pack],
            use_cache=False,
        )
    hidden = states.last_hidden_state[0, targets - 1]
    detached = hidden.detach().requires_grad_()
    total = torch.zeros((), device=device.place)
    rows = max(1, LOGITS_AT_ONCE // head.out_features)
    for first in range(0, len(targets), rows):
        with device.autocast():
            logits = head(detached[first : first + rows])
        loss = cross_entropy(logits.float(), ids[targets[first : first + rows]], reduction="sum")
        (loss * weight).backward()
        total += loss.detach()
    hidden.backward(detached.grad)
    return total.item()
