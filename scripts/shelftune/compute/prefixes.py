"""Finding the tokens that prompts have in common, so that a model reads them once."""

from collections.abc import Sequence
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

Ids = tuple[int, ...]

WORTH_SHARING = {8: 0, 3: 128}
"""A prefix is stored apart if so many prompts begin with it, and it saves each so many more tokens.

Each stored prefix costs a slot and a pass through the model.
"""
BLOCK = 32
"""A stored prefix is a multiple of this many tokens, so that near-equal prefixes become one."""


def common_length(*prompts: Ids) -> int:
    return len(commonprefix(prompts))  # noqa: RUF071


def shared_prefixes(prompts: Sequence[Ids]) -> list[Ids]:
    """Each prompt's longest prefix that enough others have too. It leaves two tokens or more."""
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    lengths = [0] * len(prompts)
    for sharers, gain in WORTH_SHARING.items():
        least = [length + gain for length in lengths]
        for first in range(len(order) - sharers + 1):
            alike = order[first : first + sharers]
            common = common_length(prompts[alike[0]], prompts[alike[-1]])
            for index in alike:
                if common >= least[index]:
                    lengths[index] = max(lengths[index], min(common, len(prompts[index]) - 2))
    return [ids[: length - length % BLOCK] for ids, length in zip(prompts, lengths, strict=True)]


class Tree:
    """Sequences packed into one. If they `merge`, tokens that several begin with are there once."""

    def __init__(self, sequences: Sequence[Ids], *, merge: bool = True) -> None:
        self.ids: list[int] = []
        self.depths: list[int] = []
        self.paths: list[list[int]] = []
        """For each sequence, the places of its tokens in `ids`."""
        before: Ids = ()
        for ids in sequences:
            common = common_length(before, ids) if merge else 0
            added = range(len(self.ids), len(self.ids) + len(ids) - common)
            self.paths.append([*(self.paths[-1][:common] if common else []), *added])
            self.ids += ids[common:]
            self.depths += range(common, len(ids))
            before = ids

    def visible(self) -> NDArray[np.bool_]:
        """For each token, the tokens that it may attend to."""
        together = np.zeros((len(self.ids), len(self.ids)), bool)
        for path in self.paths:
            together[np.ix_(path, path)] = True
        return np.tril(together)
