"""Tokens a second, peak memory and the share of the time that this machine's card is busy.

    python benchmarks/on_card.py [--steps N] [--layers N] [PRESET ...]

It needs no network: the weights are random, of each preset's true size. smollm3-3b trains beside
TRL, with the whole card. The others have only the memory of the card that they are made for.
gpt-oss-20b takes 14 GB of disk. The last line of output is JSON.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from random_base import GPT_OSS_20B, random_base

from shelftune.compute.hardware.gpus import preset_gpu, published_base
from shelftune.compute.hardware.size import GIB
from shelftune.config.layers import load_config
from shelftune.runtime.files import write_json, write_jsonl

BESIDE_TRL = "smollm3-3b"
PRESETS = (BESIDE_TRL, "gpt-oss-20b", "qwen3.5-4b")
STEP_ROWS = 16
ROW_TOKENS = 24, 200
"""Rows are of any length between these, so that no two steps have the same shape."""


def timed(order: dict[str, Any], trainer: str, **options: Any) -> dict[str, Any]:
    """Each run has a process of its own, and a failure does not hide the others' figures."""
    command = [sys.executable, str(Path(__file__).with_name("trainers.py"))]
    command.append(json.dumps(order | {"trainer": trainer, "options": options}))
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        return {"failed": True}
    found = json.loads(done.stdout.splitlines()[-1])
    return {
        "tokens_per_s": round(found["tokens"] / found["seconds"]),
        "busy": found["busy"],
        "peak_gib": round(found["reserved_mb"] * 1e6 / GIB, 1),
    }


def measure(preset: str, steps: int, changes: dict[str, int], folder: Path) -> dict[str, Any]:
    config = load_config({"preset": preset})
    published = published_base(config.base.model)
    assert published, f"bases.yaml lacks {config.base.model}"
    shape = (GPT_OSS_20B if published.quantization else published.config) | changes
    base = random_base(folder / "base", {"max_position_embeddings": 4096} | shape)
    write_json(base.folder / "tokenizer_config.json", {"eos_token": "<|end|>"})
    random = np.random.default_rng(0)
    lengths = random.integers(*ROW_TOKENS, steps * STEP_ROWS)
    rows = [random.integers(shape["vocab_size"], size=length).tolist() for length in lengths]
    write_jsonl(folder / "rows", ({"input_ids": row, "labels": [-100, *row[1:]]} for row in rows))

    settings = config.train.model_dump() | {"batch_size": STEP_ROWS, "device": "auto"}
    limit = None if preset == BESIDE_TRL else preset_gpu(published.name).memory
    order = {
        "base": str(base.folder),
        "rows": str(folder / "rows"),
        "settings": settings,
        "memory": limit,
    }
    runs = {"training": timed(order, "ours"), "study": timed(order, "study", prompts=8 * steps)}
    if preset == BESIDE_TRL:
        runs["TRL"] = timed(order, "trl", per_device_train_batch_size=STEP_ROWS)
    return runs | {"limit_gib": limit and round(limit / GIB, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", metavar="PRESET", default=PRESETS)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--layers", type=int, help="fewer than the true number, for a quick look")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU. Without one, run benchmarks/launches.py.")
    total = torch.cuda.get_device_properties().total_memory
    changes = {"num_hidden_layers": arguments.layers} if arguments.layers else {}
    results: dict[str, Any] = {}
    for preset in arguments.presets:
        card = preset_gpu(load_config({"preset": preset}).base.model)
        if total < 0.95 * card.memory and not changes:
            print(f"{preset} is left out: it needs as much memory as an {card.name} has.")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            results[preset] = measure(preset, arguments.steps, changes, Path(scratch))
        print(preset, *(f"  {k:10}{v}" for k, v in results[preset].items()), sep="\n", flush=True)
    speeds = [
        results.get(BESIDE_TRL, {}).get(r, {}).get("tokens_per_s") for r in ("training", "TRL")
    ]
    ratio = round(speeds[0] / speeds[1], 2) if all(speeds) else None
    print(json.dumps({"device": torch.cuda.get_device_name(), "speed_vs_trl": ratio} | results))
    if any(run == {"failed": True} for runs in results.values() for run in runs.values()):
        sys.exit("A run failed. Its error is above.")


if __name__ == "__main__":
    main()
