"""Small runs of training and of the teacher, on any device."""

import gc

import numpy as np
import torch

from shelftune.compute.device import Device
from shelftune.config.model import Train
from shelftune.study.teachers.prompt import Prompt
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import TOP_LOGPROBS, Example, as_targets
from shelftune.train.loop import Run
from shelftune.train.methods import load_for, trainable

CPU = Device("cpu", torch.float32)


def random_rows(count, length, seed=0):
    rows = np.random.default_rng(seed).integers(1000, size=(count, length + 1), dtype=np.int32)
    return [Example("any", ids, np.arange(len(ids)) > 0) for ids in rows]


def with_kl(rows):
    """Each row with stored targets: the base gives half of its probability to the first tokens."""
    for row in rows:
        ids = np.tile(np.arange(TOP_LOGPROBS), (row.trained.sum(), 1))
        yield Example("study", row.ids, row.trained, as_targets(ids, np.log(0.5 / TOP_LOGPROBS)))


def prompts(count, words=3, max_tokens=3):
    return [
        Prompt("question", ("Mills", f"Mill {n} " + "grinds " * words), n, 1.0, max_tokens)
        for n in range(count)
    ]


def new_run(base, device, tokens=4096, checkpointing=False, kept_layers=0, **keys):
    """Its adapter is the same on every device, and is not zero."""
    settings = Train(**{"rank": 4, "batch_size": 16} | keys)
    plan = BatchPlan(tokens, 1, checkpointing, kept_layers)
    model = trainable(load_for(base, settings, device, None), settings, plan)
    run = Run(model.train(), settings, device, plan)
    rng = torch.Generator().manual_seed(0)
    for weight in run.weights if settings.method == "lora" else ():
        weight.data.copy_(0.03 * torch.randn(weight.shape, generator=rng))
    return run


def loss_and_gradient(run, step):
    loss = run.accumulate(step).item()
    run.scaler.unscale_(run.optimizer)
    gradient = torch.cat([weight.grad.flatten().cpu() for weight in run.weights])
    run.scaler.update()
    run.step.drop_gradients()
    return loss, gradient


def distance(found, expected):
    return ((found.float() - expected).norm() / expected.norm()).item()


def added_peak(device, work):
    """The most bytes that `work` held on the card, beside what was there."""
    gc.collect()
    device.gpu.reset_peak_memory_stats()
    before = device.gpu.memory_allocated()
    work()
    return device.gpu.max_memory_allocated() - before
