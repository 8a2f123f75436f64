"""Recording the base's predictions for scripted rehearsal rows, once, before training.

A row that the base generated under its own prompt has them already.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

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


def _batches(schedule: Schedule, tokens: int) -> Iterator[slice]:
    """Runs of `schedule.unscored` that fit in one pass."""
    start = size = 0
    for stop, offset in enumerate(schedule.shown):
        length = len(schedule.token_file[offset])
        if size and size + length > tokens:
            yield slice(start, stop)
            start, size = stop, 0
        size += length
    yield slice(start, None)


def record_targets(run: Run, schedule: Schedule, done: int = 0) -> None:
    """Give targets to the rows of the steps after the first `done`. Call it before any restore.

    The batches do not depend on `done`, so a resumed run rounds as an unbroken one does.
    """
    rows, order, places = schedule.token_file, schedule.order, schedule.unscored
    left = range(done * schedule.step_rows, len(order))
    batches = [
        batch
        for batch in _batches(schedule, run.settings.max_length)
        if any(place in left for place in places[batch])
    ]
    if not batches:
        return
    model = run.model.eval()

    def predict(batch: slice) -> list[NDArray[np.void]]:
        return base_targets(model, run.device, [rows[offset] for offset in schedule.shown[batch]])

    results = in_workers(predict, batches, run.batch_plan.cpu_workers)
    with progress("Recording the base's predictions", len(batches), "batches") as task:
        for batch, found in zip(batches, results, strict=True):
            for place, targets in zip(places[batch], found, strict=True):
                if place in left:
                    (order[place],) = rows.add([replace(rows[order[place]], targets=targets)])
            task.advance()
