"""Training's peak memory on a large shelf, over that on a shelf a tenth of the size.

    python benchmarks/train_memory.py [--characters N] [--ratio R] [--preset NAME] [--steps N]

Each shelf is trained in a process of its own, with a tiny random base and study rows of made-up
words. --steps 0 trains every row. The last line is JSON.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path

from random_base import TINYLLAMA, random_base
from study_memory import write_shelf

from shelftune.config.layers import load_config
from shelftune.models.chat.messages import message
from shelftune.models.chat.rows import Row, read_rows
from shelftune.runtime.files import write_jsonl
from shelftune.runtime.stage import peak_bytes
from shelftune.train.session import train_adapter

TINY = {"num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 64, "vocab_size": 512}
TINY |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32}


def study_rows(ratio: int) -> Iterator[Row]:
    """Each row is about twice as long as its sentence."""
    for row in read_rows(Path("dataset")):
        for sentence in row["text"].split(". "):
            for number in range(ratio // 2):
                turns = [message("user", f"{sentence} {number}?"), message("assistant", sentence)]
                yield {"kind": "question", "row": row["id"], "messages": turns}


def measure(characters: int, ratio: int, preset: str, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["SHELFTUNE_CACHE"] = str(Path(folder, "cache"))
        base = random_base(Path("base"), TINYLLAMA | TINY)
        write_shelf(characters)
        write_jsonl(Path("study"), study_rows(ratio))
        keys = {"device": "cpu", "max_steps": steps or None}
        settings = load_config({"preset": preset, "train": keys}).train
        started = time.process_time()
        train_adapter(
            Path("dataset"), Path("study"), base, settings, Path("steps"), Path("adapter")
        )
        return {"peak_mb": peak_bytes() >> 20, "cpu_seconds": round(time.process_time() - started)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--characters", type=int, default=10_000_000)
    parser.add_argument("--ratio", type=int, default=12)
    parser.add_argument("--preset", default="smollm3-3b")
    parser.add_argument("--steps", type=int, default=1)
    given = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = (
            pool.submit(measure, characters, given.ratio, given.preset, given.steps).result()
            for characters in (given.characters // 10, given.characters)
        )
    growth = round(large["peak_mb"] / small["peak_mb"], 2)
    print(json.dumps({"small": small, "large": large, "growth": growth}))


if __name__ == "__main__":
    main()
