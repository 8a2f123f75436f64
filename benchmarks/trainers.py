"""One trainer on one list of examples, in a process of its own. train.py starts it."""

import importlib
import json
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shelftune.compute.device import Device, choose_device
from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import read_jsonl


@dataclass(frozen=True)
class Trial:
    base: Checkpoint
    settings: Train
    device: Device
    rows: Path
    options: dict[str, Any]


def ours(trial: Trial) -> float:
    from shelftune.compute.hardware.size import Size
    from shelftune.train.batch_plan import plan_batches
    from shelftune.train.examples import Example
    from shelftune.train.loop import Run
    from shelftune.train.methods import load_for, trainable

    settings = trial.settings.model_copy(update=trial.options)
    examples = [
        Example("any", np.array(row["input_ids"], np.int32), np.array(row["labels"]) >= 0)
        for row in read_jsonl(trial.rows)
    ]
    model = load_for(trial.base, settings, trial.device, None)
    batch_plan = plan_batches(model, Size.of(trial.base), settings, trial.device)
    run = Run(trainable(model, settings, batch_plan).train(), settings, trial.device, batch_plan)
    size = settings.batch_size
    steps = [examples[first : first + size] for first in range(0, len(examples), size)]
    with run.accelerated(steps):
        for step in steps:
            run.take(step, 1.0)
        run.read_losses()
    return run.seconds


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
    model = loader.from_pretrained(trial.base.folder, dtype=trial.device.dtype)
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
    trainer = {f.__name__: f for f in (ours, whole_stage, plain, trl, unsloth)}[order["trainer"]]
    seconds = trainer(Trial(base, settings, device, Path(order["rows"]), order["options"]))
    peak = _peak_bytes()
    on_card = torch.cuda.max_memory_allocated() if device.place == "cuda" else None
    print(
        json.dumps({"seconds": seconds, "peak_mb": (on_card or peak) / 1e6, "ram_mb": peak / 1e6})
    )


if __name__ == "__main__":
    main()
