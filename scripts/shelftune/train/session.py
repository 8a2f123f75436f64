"""One training run, from the rows to a finished adapter folder."""

import tempfile
from collections import Counter
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelftune import __version__
from shelftune.compute.device import Device, choose_device, gpu_of
from shelftune.compute.estimate import guard_cpu, rates_on
from shelftune.compute.hardware.memory import check_gpu, choose_quant
from shelftune.compute.hardware.size import Size
from shelftune.compute.hardware.workload import ShelfTokens, answer_tokens
from shelftune.compute.model import Model, memory_advice
from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import duration, say
from shelftune.study.mix import Mix
from shelftune.train import distributed, methods
from shelftune.train.batch_plan import plan_batches
from shelftune.train.checkpoints import load_checkpoint
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.fresh import ExchangeGenerator, fresh_exchanges
from shelftune.train.inputs import Inputs, read_examples
from shelftune.train.loop import Run
from shelftune.train.on_policy import OnPolicy
from shelftune.train.probes import measure_probes
from shelftune.train.reference import save_reference
from shelftune.train.schedule import Schedule, general_rows, make_schedule
from shelftune.train.targets import record_targets
from shelftune.train.whitening import whiten


def _summary(run: Run, base: Checkpoint, schedule: Schedule, quant: str | None) -> dict[str, Any]:
    trained: Counter[str] = Counter()
    for example in schedule.examples():
        trained[example.kind] += int(example.trained.sum())
    libraries = {name: version(name) for name in ("torch", "transformers", "peft")}
    return {
        "base": {"model": base.name, "identity": base.identity},
        "settings": run.settings.hyperparameters(),
        "device": run.device.kind,
        "dtype": run.device.dtype_name,
        "quant": quant,
        "batch_plan": run.batch_plan.as_json() | {"processes": distributed.size()},
        "steps": len(schedule),
        "tokens": dict(schedule.computed),
        "trained_tokens": dict(trained),
        "seconds": round(run.seconds, 1),
        "versions": {"shelftune": __version__} | libraries,
        "losses": [round(loss, 4) for loss in run.losses],
        "validation_losses": {step: round(loss, 4) for step, loss in run.validation.items()},
    }


def _announce(
    inputs: Inputs,
    tokenizer: ChatTokenizer,
    settings: Train,
    done: int,
    base: Checkpoint,
    device: Device,
) -> None:
    chat = Schedule(inputs.token_file, inputs.chats, settings.batch_size).tokens()
    shelf = ShelfTokens(inputs.text_tokens, chat, chat_rows=len(inputs.chats))
    sample = inputs.study_sample()
    studied = sum(map(Mix(tokenizer).tokens, sample)) * len(inputs.study) / max(len(sample), 1)
    work = shelf.training(settings, studied, len(inputs.study), done)
    rates = rates_on(device, settings, base, base)
    seconds = rates.estimate(work).training
    say(
        f"Training about {round(work.trained):,} tokens on {device} will take about "
        f"{duration(seconds)}. {rates.basis}"
    )
    guard_cpu(seconds, device, settings.device)


def _new_run(model: Model, base: Checkpoint, settings: Train, device: Device, saved: Any) -> Run:
    plan = plan_batches(model, Size.of(base), settings, device)
    if saved and device.kind == "cpu" and not plan.gradient_checkpointing:
        # With the same number of workers, a resumed run rounds as an unbroken one does.
        plan = replace(plan, cpu_workers=saved["fit"]["lanes"])
    return Run(methods.trainable(model, settings, plan), settings, device, plan)


def train_adapter(
    dataset: Path, study: Path, base: Checkpoint, settings: Train, checkpoints: Path, adapter: Path
) -> None:
    length = min(settings.max_length, base.config["max_position_embeddings"])
    settings = settings.model_copy(update={"max_length": length})
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    encoder = Encoder(tokenizer, length)
    device = choose_device(settings.device, settings.precision, base)
    if gpu := gpu_of(device.kind):
        check_gpu(base, settings, gpu)
    quant = choose_quant(base, settings, gpu)
    checkpoints.mkdir(parents=True, exist_ok=True)
    with memory_advice(base, settings), tempfile.TemporaryFile(dir=checkpoints) as file:
        inputs = read_examples(dataset, study, encoder, TokenFile(file), settings)
        with distributed.leader_first():
            saved = load_checkpoint(checkpoints)
            done = len(saved["losses"]) if saved else 0
            _announce(inputs, tokenizer, settings, done, base, device)
            model = methods.load_for(base, settings, device, quant)
            asker = ExchangeGenerator(base, model, device, tokenizer, answer_tokens(settings))
            kept = checkpoints / "replay"
            general = fresh_exchanges(general_rows(inputs, settings), asker, kept)
            groups = OnPolicy(asker, settings, quant, kept).groups
            whole = make_schedule(inputs, general, encoder, settings, groups)

        schedule = whole.part(0, settings.max_steps)
        run = _new_run(model, base, settings, device, saved)
        record_targets(run, schedule, done)
        if settings.optimizer == "adamw_whitened" and settings.method == "lora":
            whiten(run, whole.examples())
        if saved:
            say(f"Resuming after step {done} of {len(schedule)}.")
            run.restore(saved)
        del saved
        run.train(schedule, replace(schedule, order=inputs.held_out), checkpoints)
        if distributed.rank():
            return

        methods.save(run.model, base, settings, tokenizer.chat, adapter)
        as_base = methods.as_base(run.model, base, settings)
        save_reference(adapter, measure_probes(run.model, device, tokenizer, schedule, as_base))
        write_json(adapter / "training_summary.json", _summary(run, base, schedule, quant))
        tokens, steps = schedule.tokens(), len(schedule)
        say(f"Trained {tokens:,} tokens in {steps} steps and {duration(run.seconds)}.")
