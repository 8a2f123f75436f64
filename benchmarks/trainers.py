"""One timed run, in a process of its own. train.py and on_card.py start it."""

import importlib
import json
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np
import torch

from shelftune.compute.device import Device, choose_device
from shelftune.compute.hardware.memory import GpuMemory, choose_quant
from shelftune.compute.hardware.size import GPU_OVERHEAD
from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import read_jsonl


@dataclass
class Trial:
    base: Checkpoint
    settings: Train
    device: Device
    rows: Path
    options: dict[str, Any]
    quant: str | None
    tokens: int
    """What the seconds are spent on: the rows' tokens, or those that study generated."""
    busy: float | None = None

    @contextmanager
    def watching_the_card(self) -> Iterator[None]:
        """Record the share of the time in which a kernel runs, as NVIDIA's driver samples it."""
        if self.device.kind != "cuda" or not shutil.which("nvidia-smi"):
            yield
            return
        command = ["nvidia-smi", f"--id=GPU-{torch.cuda.get_device_properties().uuid}"]
        command += ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "-lms", "100"]
        with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log) as sampler:
            try:
                yield
            finally:
                sampler.send_signal(signal.SIGINT)
            sampler.wait()
            log.seek(0)
            samples = [int(line) for line in log if line.strip().isdigit()]
        self.busy = round(fmean(samples) / 100, 2) if samples else None


def ours(trial: Trial) -> float:
    from shelftune.compute.hardware.size import Size
    from shelftune.train.batch_plan import plan_batches
    from shelftune.train.examples import Example
    from shelftune.train.loop import Run
    from shelftune.train.methods import load_for, trainable
    from shelftune.train.whitening import whiten

    settings = trial.settings.model_copy(update=trial.options)
    examples = [
        Example("general", np.array(row["input_ids"], np.int32), np.array(row["labels"]) >= 0)
        for row in read_jsonl(trial.rows)
    ]
    model = load_for(trial.base, settings, trial.device, trial.quant)
    batch_plan = plan_batches(model, Size.of(trial.base), settings, trial.device)
    run = Run(trainable(model, settings, batch_plan), settings, trial.device, batch_plan)
    if settings.optimizer == "adamw_whitened":
        whiten(run, examples)
    size = settings.batch_size
    steps = [examples[first : first + size] for first in range(0, len(examples), size)]
    run.model.train()
    with run.accelerated(steps), trial.watching_the_card():
        for step in steps:
            run.take(step, 1.0)
        run.read_losses()
    return run.seconds


def study(trial: Trial) -> float:
    """Prompts that share a passage, as study's do, and replies of many lengths."""
    from shelftune.compute.generation import Request, generate
    from shelftune.compute.hardware.memory import STUDY_LENGTHS
    from shelftune.compute.model import load_model

    model, random = load_model(trial.base, trial.device, trial.quant), Random(0)
    vocabulary, requests = range(trial.base.config["vocab_size"]), []
    for number in range(trial.options["prompts"]):
        passage = Random(number // STUDY_LENGTHS.sharers).choices(
            vocabulary, k=STUDY_LENGTHS.shared
        )
        ids = passage + random.choices(vocabulary, k=80)
        requests.append(Request(ids, random.randint(40, 260), temperature=0.9, seed=number))
    generate(model, [replace(request, max_tokens=4) for request in requests[:32]], [0])
    with trial.watching_the_card():
        started = time.perf_counter()
        trial.tokens = sum(len(reply.ids) for reply in generate(model, requests, [0]))
        return time.perf_counter() - started


def whole_stage(trial: Trial) -> float:
    """From a dataset's text to a saved adapter, with one step of training."""
    from shelftune.train.session import train_adapter

    settings = trial.settings.model_copy(update=trial.options)
    with tempfile.TemporaryDirectory() as scratch:
        study, checkpoints, adapter = (Path(scratch, name) for name in ("study", "steps", "out"))
        study.touch()
        started = time.perf_counter()
        train_adapter(trial.rows, study, trial.base, settings, checkpoints, adapter)
    return time.perf_counter() - started


def _peft_model(trial: Trial) -> Any:
    import peft

    loader = importlib.import_module("transformers").AutoModelForCausalLM
    # Otherwise transformers fetches GPU kernels from the hub.
    model = loader.from_pretrained(trial.base.folder, dtype=trial.device.dtype, use_kernels=False)
    rank = trial.settings.rank
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", target_modules="all-linear", r=rank, lora_alpha=2 * rank
    )
    return peft.get_peft_model(model.to(trial.device.place), lora)


def plain(trial: Trial) -> float:
    """transformers with peft, and nothing else."""
    model = _peft_model(trial).train()
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad])
    started = time.perf_counter()
    for row in read_jsonl(trial.rows):
        batch = {key: torch.tensor([row[key]], device=trial.device.place) for key in row}
        with trial.device.autocast():
            loss = model(**batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - started


def _sft(trial: Trial, model: Any) -> float:
    datasets, transformers, trl = map(importlib.import_module, ("datasets", "transformers", "trl"))
    with tempfile.TemporaryDirectory() as scratch:
        common = {
            "output_dir": scratch,
            "num_train_epochs": 1,
            "max_length": trial.settings.max_length,
            "learning_rate": trial.settings.learning_rate,
            "use_cpu": trial.device.kind == "cpu",
            "bf16": trial.device.dtype == torch.bfloat16,
            "fp16": trial.device.dtype == torch.float16,
            "gradient_checkpointing": False,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        trainer = trl.SFTTrainer(
            model,
            trl.SFTConfig(**common | trial.options),
            train_dataset=datasets.Dataset.from_json(str(trial.rows), cache_dir=scratch),
            processing_class=transformers.AutoTokenizer.from_pretrained(trial.base.folder),
        )
        with trial.watching_the_card():
            return float(trainer.train().metrics["train_runtime"])


def trl(trial: Trial) -> float:
    return _sft(trial, _peft_model(trial))


def unsloth(trial: Trial) -> float:
    fast, rank = importlib.import_module("unsloth").FastLanguageModel, trial.settings.rank
    model, _ = fast.from_pretrained(
        str(trial.base.folder), trial.settings.max_length, trial.device.dtype, load_in_4bit=False
    )
    return _sft(trial, fast.get_peft_model(model, rank, lora_alpha=2 * rank))


def _peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux starts ru_maxrss at the parent's.
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def main() -> None:
    order = json.loads(sys.argv[1])
    base = Checkpoint(order["base"], Path(order["base"]), "benchmark")
    settings = Train(**order["settings"])
    device = choose_device(settings.device, settings.precision, base)
    limit, on_card = order.get("memory"), device.place == "cuda"
    quant = choose_quant(base, settings, GpuMemory(limit, limit) if limit else None)
    # A tensor takes the memory that a smaller card lacks, so the batches are planned as there.
    taken = max(0, int(device.free_bytes() + GPU_OVERHEAD - limit)) if limit and on_card else 0
    ballast = torch.empty(taken, dtype=torch.uint8, device=device.place)
    rows = Path(order["rows"])
    tokens = sum(len(row.get("input_ids", ())) for row in read_jsonl(rows))
    trial = Trial(base, settings, device, rows, order["options"], quant, tokens)
    work = {f.__name__: f for f in (ours, study, whole_stage, plain, trl, unsloth)}
    seconds, ram = work[order["trainer"]](trial), _peak_bytes()
    peak = torch.cuda.max_memory_allocated() - len(ballast) if on_card else ram
    reserved = torch.cuda.max_memory_reserved() - len(ballast) if on_card else ram
    found = {"seconds": seconds, "tokens": trial.tokens, "busy": trial.busy, "ram_mb": ram / 1e6}
    print(json.dumps(found | {"peak_mb": peak / 1e6, "reserved_mb": reserved / 1e6}))


if __name__ == "__main__":
    main()
