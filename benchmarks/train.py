"""Training speed and memory, beside TRL's SFTTrainer. The last line of output is JSON.

    make benchmark ARGS='[--results FOLDER] [--tokens N]'

Each trainer runs in turn, with the same model, rows, LoRA settings and threads.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from shelftune.compute.device import Device, choose_device
from shelftune.compute.hardware.workload import answer_tokens
from shelftune.compute.model import Model, load_model
from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.folders import BUNDLE
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.rows import read_rows
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import fetch_model
from shelftune.runtime.files import read_jsonl, write_jsonl
from shelftune.study.mix import Mix, PassageRows
from shelftune.study.passages import book_passages
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.fresh import ExchangeGenerator, fresh_exchanges
from shelftune.train.inputs import read_examples
from shelftune.train.schedule import make_schedule

TRAINING_FLOPS = 4
"""For each frozen weight and token: 2 forward and 2 backward."""
LONG_ROW = 2048
LARGE_VOCABULARY = 151_936
HANDBOOK = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")


@dataclass(frozen=True)
class Bench:
    base: Checkpoint
    settings: Train
    device: Device
    scratch: Path

    def run(self, trainer: str, rows: Path, base: Path, length: int, **options: Any) -> Any:
        settings = self.settings.model_dump() | {"max_length": length, "device": self.device.kind}
        order = {"trainer": trainer, "rows": str(rows), "base": str(base)}
        order_text = json.dumps(order | {"settings": settings, "options": options})
        command = [sys.executable, str(Path(__file__).with_name("trainers.py")), order_text]
        # As the workflow runs our own stages.
        waiting = {"OMP_WAIT_POLICY": "PASSIVE"} if trainer in ("ours", "whole_stage") else {}
        done = subprocess.run(command, env=os.environ | waiting, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr[-3000:]}\n{trainer} failed with {options}.")
        return json.loads(done.stdout.splitlines()[-1])

    def mix(self, results: Path | None, tokens: int) -> Iterator[dict[str, list[int]]]:
        """The first steps of a real run: book text, questions, tool use and general chat."""
        tokenizer = ChatTokenizer(self.base.folder, format_for(self.base))
        if results is None:
            results = self.scratch
            write_jsonl(results / "dataset.jsonl", [{"id": "", "text": HANDBOOK}])
            found = book_passages(read_rows(results / "dataset.jsonl"))
            cues = Mix(tokenizer, ["cues"], 28)  # They are as long as a teacher's questions.
            rows = [{"row": "", **row} for p in found for row in cues.study(p, PassageRows()).rows]
            write_jsonl(results / "study.jsonl", rows)
        encoder = Encoder(tokenizer, self.settings.max_length)
        model = load_model(self.base, self.device)
        length = answer_tokens(self.settings)
        generator = ExchangeGenerator(self.base, model, self.device, tokenizer, length)
        general = fresh_exchanges(self.settings.general_rows, generator, self.scratch / "replay")
        with tempfile.TemporaryFile() as file:
            files = results / "dataset.jsonl", results / "study.jsonl"
            settings = self.settings.model_copy(update={"text_epochs": 1, "reading_rows": 0})
            inputs = read_examples(*files, encoder, TokenFile(file), settings)
            schedule = make_schedule(inputs, general, encoder, settings)
            every = list(schedule.steps())
            steps = Random(0).sample(range(len(schedule) - 1), len(schedule) - 1)
            text = next(i for i in steps if any(e.kind == "text" for e in every[i]))
            for index in dict.fromkeys([text, *steps]):
                for example in every[index]:
                    labels = np.where(example.trained, example.ids, -100)
                    yield {"input_ids": example.ids.tolist(), "labels": labels.tolist()}
                    tokens -= len(example)
                if tokens <= 0:
                    return

    def speed(self, results: Path | None, wanted: int) -> dict[str, dict[str, float]]:
        write_jsonl(rows := self.scratch / "mix.jsonl", self.mix(results, wanted))
        tokens = sum(len(row["input_ids"]) for row in read_jsonl(rows))
        size, batch = self.settings.batch_size, "per_device_train_batch_size"
        contenders: dict[str, tuple[str, dict[str, Any]]] = {
            "shelftune": ("ours", {}),
            "TRL, padded": ("trl", {batch: size}),
            "TRL, row by row": ("trl", {batch: 1, "gradient_accumulation_steps": size}),
            "TRL, padding-free": ("trl", {batch: size, "padding_free": True, "max_length": None}),
            "TRL, packed": ("trl", {batch: 1, "packing": True}),
        }
        if self.device.place == "cuda":
            contenders["TRL, packed in batches"] = ("trl", {batch: size, "packing": True})
            if importlib.util.find_spec("unsloth"):
                contenders["Unsloth"] = ("unsloth", {batch: size, "packing": True})
        table = {}
        for name, (trainer, options) in contenders.items():
            found = self.run(trainer, rows, self.base.folder, self.settings.max_length, **options)
            table[name] = {"tokens_per_s": tokens / found["seconds"], "peak_mb": found["peak_mb"]}
            print(f"{name:28}{tokens / found['seconds']:8,.0f} tokens/s{found['peak_mb']:8,.0f} MB")
        return table

    def memory(self) -> dict[str, float]:
        """One long row, on the base's shape with a large vocabulary and random weights."""
        transformers: Model = importlib.import_module("transformers")
        shape = transformers.AutoConfig.from_pretrained(self.base.folder)
        shape.vocab_size = LARGE_VOCABULARY
        wide = self.scratch / "wide"
        transformers.AutoModelForCausalLM.from_config(shape).save_pretrained(wide)
        for file in self.base.folder.glob("tokenizer*"):
            shutil.copyfile(file, wide / file.name)
        ids = Random(0).choices(range(LARGE_VOCABULARY), k=LONG_ROW)
        rows = self.scratch / "long.jsonl"
        write_jsonl(rows, [{"input_ids": ids, "labels": [-100, *ids[1:]]}])
        table = {}
        for name, trainer, options in [
            ("transformers with peft", "plain", {}),
            ("shelftune", "ours", {"recompute": False}),
            ("TRL", "trl", {}),
            ("shelftune, recomputing", "ours", {"recompute": True}),
            ("TRL, recomputing", "trl", {"gradient_checkpointing": True}),
        ]:
            table[name] = self.run(trainer, rows, wide, LONG_ROW, **options)["peak_mb"]
            print(f"{name:28}{table[name]:8,.0f} MB at {LONG_ROW:,} tokens")
        return table

    def growth(self) -> dict[str, float]:
        table = {}
        for times in (1, 10):
            rows = self.scratch / "dataset-copies.jsonl"
            write_jsonl(rows, ({"text": f"{n} {HANDBOOK}"} for n in range(1000 * times)))
            options = {"max_steps": 1, "batch_size": 1, "tool_rows": 0, "general_rows": 0}
            found = self.run("whole_stage", rows, self.base.folder, 512, **options)
            table[f"{times}x"] = found["ram_mb"]
            print(f"{rows.stat().st_size / 1e6:4.0f} MB of text{found['ram_mb']:21,.0f} MB of RAM")
        return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, help="a build's results/, to take the rows from")
    parser.add_argument("--tokens", type=int, help="how many each trainer gets")
    arguments = parser.parse_args()
    if not importlib.util.find_spec("trl"):
        sys.exit("The peer is not installed. Run `make benchmark`, or: pip install trl")
    config = load_config({})
    base = fetch_model(config.base.model, config.base.revision, "base.model")
    device = choose_device(config.train.device, config.train.precision, base)
    limit = max(device.flops() for _ in range(3)) / (TRAINING_FLOPS * base.parameters)
    print(f"{base.name} on {device}. Matrix products alone would allow {limit:,.0f} tokens/s.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(base, config.train, device, Path(scratch))
        tokens = arguments.tokens or (5000 if device.kind == "cpu" else 100_000)
        speed, memory, growth = (
            bench.speed(arguments.results, tokens),
            bench.memory(),
            bench.growth(),
        )
    own = speed["shelftune"]["tokens_per_s"]
    best_peer = max(row["tokens_per_s"] for name, row in speed.items() if name != "shelftune")
    pairs = [memory[f"shelftune{how}"] / memory[f"TRL{how}"] for how in ("", ", recomputing")]
    ratios = {
        "speed_vs_best_peer": own / best_peer,
        "share_of_limit": own / limit,
        "memory_vs_peer": max(pairs),
        "memory_vs_plain": memory["shelftune"] / memory["transformers with peft"],
        "memory_10x_vs_1x": growth["10x"] / growth["1x"],
    }
    details = {"device": str(device), "limit": limit, "speed": speed, "memory": memory}
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()} | details))


if __name__ == "__main__":
    main()
