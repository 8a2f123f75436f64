"""Whether each GPU preset fits its card, and its hours on 10 million characters. ESTIMATED.

    python benchmarks/card.py [--card NAME] [--characters N]

It needs no GPU, no weights and no network. The last line of output is JSON.
"""

import argparse
import json
import tempfile
from contextlib import chdir
from dataclasses import replace
from typing import Any

from shelftune.compute.estimate import BATCH_ROW_TOKENS, rates_on
from shelftune.compute.hardware.gpus import GpuSpec, named_gpu, preset_gpu, published_base
from shelftune.compute.hardware.memory import plan_memory
from shelftune.compute.hardware.size import GIB, Size
from shelftune.compute.hardware.workload import CHARS_PER_TOKEN, ShelfTokens
from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.models.checkpoint import Checkpoint
from shelftune.study.shelf import plan_shelf

UNPACKING_BYTES = 12.5
"""Moved for each expert weight in each pass without the MXFP4 kernel, on the simulated GPU."""


def assess(base: Checkpoint, config: Config, gpu: GpuSpec, shelf: ShelfTokens) -> dict[str, Any]:
    memory = plan_memory(base, config.train, gpu.memory)
    rates = rates_on(gpu, config.train, base, base)
    answers = config.study.answers_of(Size.of(base).parameters)
    work = plan_shelf(config, shelf, answers, rates).work
    study, training = (seconds / 3600 for seconds in rates.estimate(work))
    halved = replace(gpu, bytes_per_second=gpu.bytes_per_second / 2, flops=gpu.flops / 2)
    slower = sum(rates_on(halved, config.train, base, base).estimate(work)) / 3600
    found = {
        "fits": memory.fits,
        "coverage": round(work.coverage, 3),
        "hours": round(study + training, 1),
        "simulated": True,
        "card": gpu.name,
        "study_hours": round(study, 1),
        "training_hours": round(training, 1),
        "hours_at_half_the_rates": round(slower, 1),
        "study_gib": round(memory.study_bytes / GIB, 1),
        "training_gib": round(memory.training_bytes / GIB, 1),
        "card_gib": round(gpu.memory / GIB, 1),
        "study_rows": memory.study_rows,
        "written_tokens": round(work.generated),
        "trained_tokens": round(work.trained),
    }
    if experts := Size.of(base).experts:
        passes = (work.generated + work.answered) / memory.study_rows
        passes += (3 * work.trained + work.scored) / (config.train.batch_size * BATCH_ROW_TOKENS)
        unpacking = passes * experts * UNPACKING_BYTES / gpu.bytes_per_second / 3600
        found["hours_without_the_kernel"] = round(study + training + unpacking, 1)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--card", help="one of gpus.yaml, in place of each preset's own")
    parser.add_argument("--characters", type=float, default=10e6)
    arguments = parser.parse_args()
    try:
        named = arguments.card and named_gpu(arguments.card)
    except UserError as error:
        parser.error(str(error))
    shelf, results = ShelfTokens(arguments.characters / CHARS_PER_TOKEN), {}
    print("ESTIMATED by the rough formula in docs/gpu.md. No figure here was measured.\n")
    for preset in sorted(path.stem for path in (BUNDLE / "presets").glob("*.yaml")):
        config = load_config({"preset": preset})
        if config.train.device in ("auto", "cpu"):
            continue
        # In an empty folder, so that the rates of a trial on another card play no part.
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            base = published_base(config.base.model)
            if not base:
                raise SystemExit(f"bases.yaml lacks {config.base.model}. Add it there.")
            results[preset] = assess(base, config, named or preset_gpu(base.name), shelf)
        print(preset, *(f"  {key:26}{value}" for key, value in results[preset].items()), sep="\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
