"""The export's memory at gpt-oss-20b's true size, and the merge's speed beside llama-export-lora.

    python benchmarks/export.py [--work DIR] [--only size|speed]

The weights are random. It needs 45 GB of disk. The last line is JSON.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from random_base import GPT_OSS_20B, TINYLLAMA, random_adapter, random_base

from shelftune.models.source import record_model
from shelftune.runtime.files import read_json
from shelftune.runtime.programs import program
from shelftune.runtime.stage import USAGE_SUFFIX

RANK = 32
ROUNDS = 3
STAGES = {
    "base_gguf": "--base base.json --output base.gguf",
    "lora_gguf": "--base base.json --adapter adapter --output lora.gguf",
    "patch_lora": "--base base.gguf --lora lora.gguf --output patched.gguf",
    "merge": "--base base.gguf --update patched.gguf --output merged.gguf",
}


def stage(name: str) -> list[str]:
    module = f"shelftune.export.{name}"
    return [sys.executable, "-P", "-m", module, f"--log={name}.log", *STAGES[name].split()]


def exported(folder: Path, config: dict[str, object]) -> float:
    """Run each stage. Returns the most memory that one took, in MB."""
    record_model(folder / "base.json", random_base(folder / "base", config))
    random_adapter(folder / "adapter", config, RANK)
    peaks = []
    for name in STAGES:
        subprocess.run(stage(name), cwd=folder, check=True)
        usage = read_json(folder / f"{name}{USAGE_SUFFIX}")
        peaks.append(round(usage["peak_bytes"] / 1e6))
        print(f"{name}: {usage['seconds']} s, {peaks[-1]} MB", flush=True)
    return float(max(peaks))


def speed_vs_peer(folder: Path) -> float:
    """Whole processes, by turns, on a model of TinyLlama's shape."""
    exported(folder, TINYLLAMA)
    peer = [str(program("llama-export-lora", "llama.cpp")), "-m", "base.gguf", "-o", "merged.gguf"]
    peer += ["--lora", "patched.gguf", "-t", str(os.cpu_count())]
    seconds: dict[str, list[float]] = {"shelftune": [], "llama-export-lora": []}
    for name, command in [*zip(seconds, (stage("merge"), peer), strict=True)] * ROUNDS:
        (folder / "merged.gguf").unlink()
        os.sync()
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds[name].append(round(time.perf_counter() - started, 1))
    print(f"Seconds to merge: {seconds}")
    return round(median(seconds["llama-export-lora"]) / median(seconds["shelftune"]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, help="a folder on a disk with room")
    parser.add_argument("--only", choices=["size", "speed"])
    arguments = parser.parse_args()
    figures = {}
    if arguments.only != "size":
        with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
            figures["merge_speed_vs_peer"] = speed_vs_peer(Path(scratch).resolve())
    if arguments.only != "speed":
        with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
            figures["peak_mb_at_20b"] = exported(Path(scratch).resolve(), GPT_OSS_20B)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
