"""Peak training memory of the gpt-oss-20b preset, on random weights of its true layer width.

    python benchmarks/memory.py [--work DIR]

On a GPU it trains all 24 layers under a cap of 15 GiB. Without one it trains 2 and 4 layers in
bfloat16, and extrapolates from the most bytes that tensors held at once, which is what a card must
hold. Both add an allowance for the driver. The last line is JSON.
"""

import argparse
import json
import multiprocessing
import tempfile
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from random_base import GPT_OSS_20B, random_base

from shelftune.compute.device import Device, choose_kind
from shelftune.compute.hardware.size import GIB, GPU_OVERHEAD, Size
from shelftune.config.layers import load_config
from shelftune.models.checkpoint import Checkpoint
from shelftune.train.batch_plan import plan_batches
from shelftune.train.examples import Example
from shelftune.train.loop import Run
from shelftune.train.methods import load_for, trainable

CAP = 15 * GIB
SETTINGS = load_config({"preset": "gpt-oss-20b"}).train
DEPTH = GPT_OSS_20B["num_hidden_layers"]


def most_allocated(work: Callable[[], None]) -> int:
    """From torch's record of every allocation and release on the CPU."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    changes = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return int(max(accumulate(event.nbytes() for event in changes)))


def peak_bytes(base: Checkpoint, device: Device) -> float:
    """Two steps, so that the second has the optimizer's state beside it. Every token is a label."""
    if device.place == "cuda":
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(min(1, (CAP - GPU_OVERHEAD) / total))
    model = load_for(base, SETTINGS, device, base.quantization)
    batch_plan = plan_batches(model, Size.of(base), SETTINGS, device)
    run = Run(trainable(model, SETTINGS, batch_plan).train(), SETTINGS, device, batch_plan)
    random = np.random.default_rng(0)

    def train() -> None:
        rows = random.integers(base.config["vocab_size"], size=(2, SETTINGS.max_length))
        steps = [[Example("text", ids.astype(np.int32), np.arange(len(ids)) > 0)] for ids in rows]
        with run.accelerated(steps):
            for step in steps:
                run.take(step, 1.0)

    if device.place == "cuda":
        train()
        return float(torch.cuda.max_memory_reserved() + GPU_OVERHEAD)
    weights = sum(tensor.nbytes for tensor in [*run.model.parameters(), *run.model.buffers()])
    return float(weights + most_allocated(train) + GPU_OVERHEAD)


def measured(layers: int, device: Device, work: Path | None) -> float:
    with (
        tempfile.TemporaryDirectory(dir=work) as scratch,
        multiprocessing.get_context("spawn").Pool(1) as process,
    ):
        base = random_base(Path(scratch, "base"), GPT_OSS_20B | {"num_hidden_layers": layers})
        peak = process.apply(peak_bytes, (base, device)) / GIB
    print(f"{layers} layers, {SETTINGS.max_length} tokens, {device}: {peak:.2f} GiB", flush=True)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, help="a folder on a disk with room")
    work = parser.parse_args().work
    kind = choose_kind("auto")
    device = Device(kind if kind in ("cuda", "rocm") else "cpu", torch.bfloat16)
    if device.place == "cuda":
        peak = measured(DEPTH, device, work)
    else:
        two, four = (measured(layers, device, work) for layers in (2, 4))
        peak = four + (four - two) / 2 * (DEPTH - 4)
    estimate = device.place != "cuda"
    print(json.dumps({"peak_gib": round(peak, 2), "fits": peak <= CAP / GIB, "estimate": estimate}))


if __name__ == "__main__":
    main()
