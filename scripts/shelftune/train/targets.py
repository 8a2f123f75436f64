"""Recording the base's predictions for scripted rehearsal rows, once, before training.

A row that the base generated under its own prompt has them already.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from shelftune.compute.cpu_workers import in_workers
from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.runtime.progress import progress
from shelftune.train.attention import predicting_states
from shelftune.train.examples import TOP_LOGPROBS, Example, as_targets
from shelftune.train.loop import Run
from shelftune.train.lora import adapter_off
from shelftune.train.packs import Pack
from shelftune.train.schedule import Schedule

LABELS_AT_ONCE = 128


@torch.no_grad()
def base_targets(
    model: Model, device: Device, examples: Sequence[Example]
) -> list[NDArray[np.void]]:
    """For each example, what the base predicts at its trained tokens."""
    head, found = head_of(model), []
    with adapter_off(), device.autocast():
        for states in predicting_states(model, device, Pack.of(examples)).split(LABELS_AT_ONCE):
            top = head(states).float().log_softmax(-1).topk(TOP_LOGPROBS)
            found.append(as_targets(top.indices.cpu().numpy(), top.values.cpu().numpy()))
    ends = np.cumsum([example.trained.sum() for example in examples])
    return np.split(np.concatenate(found), ends[:-1])


def _batches(schedule: Schedule, tokens: int) -> Iterator[list[int]]:
    batch: list[int] = []
    size = 0
    for number in schedule.unscored:
        length = len(schedule.token_file[number + 1])
        if batch and size + length > tokens:
            yield batch
            batch, size = [], 0
        batch.append(number)
        size += length
    yield from [batch] if batch else []


def record_targets(run: Run, schedule: Schedule, done: int = 0) -> None:
    """Fill in the targets of the steps after the first `done`. Call it before any restore.

    The batches do not depend on `done`, so a resumed run rounds as an unbroken one does.
    """
    rows, wanted = schedule.token_file, np.zeros(max(schedule.unscored, default=0) + 1, np.bool_)
    wanted[np.intersect1d(schedule.part(done, None).order, schedule.unscored).astype(int)] = True
    batches = [b for b in _batches(schedule, run.settings.max_length) if wanted[b].any()]
    if not batches:
        return
    predict = partial(base_targets, run.model.eval(), run.device)

    def work(batch: list[int]) -> list[NDArray[np.void]]:
        return predict([rows[number + 1] for number in batch])

    results = in_workers(work, batches, run.batch_plan.cpu_workers)
    with progress("Recording the base's predictions", sum(map(len, batches)), "rows") as task:
        for batch, found in zip(batches, results, strict=True):
            for number, targets in zip(batch, found, strict=True):
                rows.set_targets(number, targets)
            task.advance(len(batch))
