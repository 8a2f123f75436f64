"""A step's examples as micro-batches, with no padding and no shared prefix computed twice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shelftune.train.examples import TARGET, Example

Places = NDArray[np.int64]

# The output head's work on a label, relative to the layers' work on a token.
LABEL_COST = 0.25


def _inputs(example: Example) -> NDArray[np.int32]:
    """The tokens before the last label. Later ones predict nothing."""
    return example.ids[: example.trained.nonzero()[0][-1]]


def _shared(example: Example, other: Example) -> int:
    ours, theirs = _inputs(example), _inputs(other)
    length = min(len(ours), len(theirs))
    differing = (ours[:length] != theirs[:length]).nonzero()[0]
    return int(differing[0]) if len(differing) else length


def _new_tokens(example: Example, others: Sequence[Example]) -> int:
    return len(_inputs(example)) - max((_shared(example, other) for other in others), default=0)


@dataclass(frozen=True)
class Pack:
    """Examples as one row of tokens. A prefix that several share is in the row only once."""

    ids: Places
    positions: Places
    added: list[int]
    """How many of the row's tokens each example added, in order."""
    contexts: list[Places]
    """Where in the row each of those examples has its tokens. Its own come last."""
    sources: Places
    labels: Places
    weights: dict[str, NDArray[np.float32]]
    """The token at each source predicts the label, which counts in each term by its weight."""
    top_ids: Places
    top_logprobs: NDArray[np.float32]
    """For each label, the base's stored predictions. They are zeros where the KL weight is zero."""

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Pack":
        ids, positions, sources, labels = [], [], [], []
        places: list[Places] = []
        added: list[int] = []
        for index, example in enumerate(examples):
            inputs = _inputs(example)
            known = [places[i][: _shared(example, examples[i])] for i in range(index)]
            prefix = max(known, key=len, default=np.arange(0))
            own = np.arange(len(inputs) - len(prefix))
            places.append(np.concatenate([prefix, sum(added) + own]))
            added.append(len(own))
            ids.append(inputs[len(prefix) :])
            positions.append(len(prefix) + own)
            sources.append(places[-1][example.trained.nonzero()[0] - 1])
            labels.append(example.ids[example.trained])
        terms = sorted({term for example in examples for term in example.weights})
        counts = list(map(len, labels))
        weights = {
            term: np.repeat([e.weights.get(term, 0) for e in examples], counts).astype(np.float32)
            for term in terms
        }
        targets = np.concatenate(
            [
                np.zeros(count, TARGET) if example.targets is None else example.targets
                for example, count in zip(examples, counts, strict=True)
            ]
        )
        return cls(
            np.concatenate(ids).astype(np.int64),
            np.concatenate(positions),
            [count for count in added if count],
            [context for context, count in zip(places, added, strict=True) if count],
            np.concatenate(sources),
            np.concatenate(labels).astype(np.int64),
            weights,
            targets["ids"].astype(np.int64),
            targets["logprobs"].astype(np.float32),
        )


def computed_tokens(step: Sequence[Example]) -> Counter[str]:
    """A step's tokens by kind. A prefix that several examples share counts once."""
    counts: Counter[str] = Counter()
    ordered = sorted(step, key=lambda example: example.ids.tobytes())
    for before, example in zip([None, *ordered], ordered, strict=False):
        counts[example.kind] += len(example) - (_shared(example, before) if before else 0)
    return counts


def _work(example: Example, others: Sequence[Example]) -> float:
    return _new_tokens(example, others) + LABEL_COST * int(example.trained.sum())


def shares(examples: Sequence[Example], count: int) -> list[list[Example]]:
    """Divide examples into shares of about equal work. A common prefix costs less in one share."""
    longest_first = sorted(examples, key=len, reverse=True)
    if count == 1:
        return [longest_first]
    dealt: list[list[Example]] = [[] for _ in range(count)]
    costs = [0.0] * count
    for example in longest_first:
        more = [_work(example, share) for share in dealt]
        # Work that is added counts twice: once for the share's length, and once for the total.
        cheapest = min(range(count), key=lambda index: costs[index] + 2 * more[index])
        dealt[cheapest].append(example)
        costs[cheapest] += more[cheapest]
    return dealt


def packs(step: Sequence[Example], rows: int, tokens: int, workers: int = 1) -> list[Pack]:
    """Micro-batches within the limits on rows and tokens, balanced over the workers."""
    micro_batches: list[list[Example]] = []
    for share in shares(step, workers):
        filled: list[list[Example]] = []
        for example in share:
            for pack in filled:
                joined = [*pack, example]
                size = sum(_new_tokens(e, joined[:index]) for index, e in enumerate(joined))
                if len(joined) <= rows and size <= tokens:
                    pack.append(example)
                    break
            else:
                filled.append([example])
        micro_batches += filled
    return sorted(map(Pack.of, micro_batches), key=lambda pack: -len(pack.ids))
