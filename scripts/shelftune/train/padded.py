"""A pack as padded batches, for layers that must see each example whole and alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from shelftune.compute.device import Device
from shelftune.train.packs import Pack, Places


def _groups(contexts: Sequence[Places]) -> list[list[int]]:
    """Group examples of similar length, so that less than half of a batch is padding."""
    groups: list[list[int]] = []
    for number in sorted(range(len(contexts)), key=lambda number: -len(contexts[number])):
        if groups and 2 * len(contexts[number]) > len(contexts[groups[-1][0]]):
            groups[-1].append(number)
        else:
            groups.append([number])
    # Whitening keeps the last input that a layer had, so the largest goes last.
    return sorted(groups, key=lambda group: len(group) * len(contexts[group[0]]))


@dataclass(frozen=True)
class PaddedBatches:
    batches: list[torch.Tensor]
    """Each batch holds the places of its examples' tokens in the pack, then padding."""
    back: torch.Tensor
    """For each token of the pack, its place in all the batches, laid end to end."""

    @classmethod
    def of(cls, pack: Pack, device: Device) -> "PaddedBatches":
        batches, back, start = [], np.zeros(len(pack.ids), np.int64), 0
        for group in _groups(pack.contexts):
            places = np.zeros((len(group), len(pack.contexts[group[0]])), np.int64)
            for row, number in zip(places, group, strict=True):
                context, own = pack.contexts[number], slice(-pack.added[number], None)
                row[: len(context)] = context
                back[context[own]] = start + np.arange(len(context))[own]
                start += len(row)
            batches.append(device.put(places))
        return cls(batches, device.put(back))

    def run(
        self, causal: Callable[[torch.Tensor], torch.Tensor], row: torch.Tensor
    ) -> torch.Tensor:
        """What a causal function gives each token of the row, from its own example alone."""
        outputs = [
            causal(row[0].index_select(0, places.flatten()).unflatten(0, places.shape))
            for places in self.batches
        ]
        joined = torch.cat([batch.flatten(0, 1) for batch in outputs])
        return joined.index_select(0, self.back)[None]
