"""Tokens a second and peak memory on this machine's card, beside TRL and beside the estimate.

    python benchmarks/on_card.py [--steps N] [--layers N]

It needs no network: the weights are random, of TinyLlama's and of gpt-oss-20b's published widths.
TRL cannot train through MXFP4 experts, so it has only the first. The last line of output is JSON.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from random_base import GPT_OSS_20B, TINYLLAMA, random_base

from shelftune.compute.device import Device, choose_device
from shelftune.compute.estimate import rates_on
from shelftune.compute.hardware.memory import plan_memory
from shelftune.compute.hardware.size import GPU_OVERHEAD
from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import write_json, write_jsonl

SETTINGS = Train(batch_size=16, rank=32, recompute=True)
ROW_TOKENS = 64
GPT_OSS_LAYERS = 2


def trained(trainer: str, base: Checkpoint, rows: Path, **options: Any) -> Any:
    order = {"trainer": trainer, "rows": str(rows), "base": str(base.folder), "options": options}
    command = [sys.executable, str(Path(__file__).with_name("trainers.py"))]
    command.append(json.dumps(order | {"settings": SETTINGS.model_dump()}))
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def forecast_for(base: Checkpoint, device: Device) -> dict[str, float] | None:
    if not device.gpu:
        return None
    planned = plan_memory(base, SETTINGS, device.gpu.mem_get_info()[1])
    return {
        "tokens_per_s": round(1 / rates_on(device, SETTINGS, base, base).trained, 1),
        "peak_mb": round((planned.training_bytes - GPU_OVERHEAD) / 1e6),
    }


def compare(config: dict[str, Any], steps: int, folder: Path) -> dict[str, Any]:
    base = random_base(folder / "base", config)
    write_json(base.folder / "tokenizer_config.json", {"eos_token": "<|end|>"})
    shape = steps * SETTINGS.batch_size, ROW_TOKENS
    ids = np.random.default_rng(0).integers(config["vocab_size"], size=shape)
    rows = folder / "rows.jsonl"
    write_jsonl(rows, ({"input_ids": row, "labels": [-100, *row[1:]]} for row in ids.tolist()))
    runs = {"shelftune": trained("ours", base, rows)}
    if not base.quantization:
        batch = {"per_device_train_batch_size": SETTINGS.batch_size}
        runs["TRL"] = trained("trl", base, rows, gradient_checkpointing=True, **batch)
    table = {
        name: {
            "tokens_per_s": round(ids.size / run["seconds"], 1),
            "peak_mb": round(run["peak_mb"]),
        }
        for name, run in runs.items()
    }
    device = choose_device(SETTINGS.device, SETTINGS.precision, base)
    return table | {"forecast": forecast_for(base, device), "device": str(device)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--layers", type=int, default=TINYLLAMA["num_hidden_layers"])
    parser.add_argument("--no-gpt-oss", action="store_true", help="it takes 3 GB of disk")
    arguments = parser.parse_args()
    configs = {"tinyllama": TINYLLAMA | {"num_hidden_layers": arguments.layers}}
    if not arguments.no_gpt_oss:
        configs["gpt-oss"] = GPT_OSS_20B | {"num_hidden_layers": GPT_OSS_LAYERS}
    results = {}
    for name, config in configs.items():
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = compare(config, arguments.steps, Path(scratch))
        print(name, results[name], flush=True)
    ours, theirs = (results["tinyllama"][name]["tokens_per_s"] for name in ("shelftune", "TRL"))
    print(json.dumps({"speed_vs_trl": round(ours / theirs, 2)} | results))


if __name__ == "__main__":
    main()
