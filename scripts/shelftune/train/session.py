"""One training run, from the rows to a finished adapter folder."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelftune import __version__
from shelftune.compute.device import Device, choose_device, gpu_of
from shelftune.compute.estimate import guard_cpu, rates_on
from shelftune.compute.hardware.memory import check_gpu, choose_quant
from shelftune.compute.hardware.size import Size
from shelftune.compute.hardware.workload import ShelfTokens, answer_tokens
from shelftune.compute.model import memory_advice
from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import duration, say
from shelftune.study.mix import Mix
from shelftune.train import distributed, methods
from shelftune.train.batch_plan import BatchPlan, plan_batches
from shelftune.train.checkpoints import load_checkpoint
from shelftune.train.examples import Encoder
from shelftune.train.fresh import ExchangeGenerator, fresh_exchanges
from shelftune.train.inputs import Examples, read_examples
from shelftune.train.loop import LogScalar, Run
from shelftune.train.probes import measure_probes
from shelftune.train.reference import save_reference
from shelftune.train.schedule import Schedule, general_rows, make_schedule
from shelftune.train.token_file import TokenFile
from shelftune.train.whitening import whiten

TENSORBOARD = Path("logs/tensorboard")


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
        "tokens": dict(schedule.computed()),
        "trained_tokens": dict(trained),
        "seconds": round(run.seconds, 1),
        "versions": {"shelftune": __version__} | libraries,
        "losses": [round(loss, 4) for loss in run.losses],
        "validation_losses": {step: round(loss, 4) for step, loss in run.validation.items()},
    }


@contextmanager
def _tensorboard(wanted: bool, name: str, done: int) -> Iterator[LogScalar]:
    if not wanted or distributed.rank():
        yield lambda *_: None
        return
    from tensorboardX import SummaryWriter

    with SummaryWriter(str(TENSORBOARD / name), purge_step=done + 1, flush_secs=30) as writer:
        yield writer.add_scalar


def _announce(
    inputs: Examples,
    encoder: Encoder,
    settings: Train,
    done: int,
    base: Checkpoint,
    device: Device,
) -> None:
    text = sum(len(inputs.token_file[number]) for number in inputs.text)
    chat = Schedule(inputs.token_file, inputs.chats, settings.batch_size).tokens()
    studied = sum(map(Mix(encoder.tokenizer).tokens, inputs.study))
    shelf = ShelfTokens(text, chat, chat_rows=len(inputs.chats))
    work = shelf.training(settings, studied, len(inputs.study), done)
    rates = rates_on(device, settings, base, base)
    seconds = rates.estimate(work).training
    say(
        f"Training about {round(work.trained):,} tokens on {device} will take about "
        f"{duration(seconds)}. {rates.basis}"
    )
    guard_cpu(seconds, device, settings.device)


def _trained(
    inputs: Examples,
    encoder: Encoder,
    settings: Train,
    base: Checkpoint,
    device: Device,
    quant: str | None,
    checkpoints: Path,
) -> tuple[Run, Schedule]:
    with distributed.leader_first():
        saved = load_checkpoint(checkpoints)
        done = len(saved["losses"]) if saved else 0
        _announce(inputs, encoder, settings, done, base, device)
        model = methods.load_for(base, settings, device, quant)
        source = ExchangeGenerator(base, model, device, encoder.tokenizer, answer_tokens(settings))
        general = fresh_exchanges(general_rows(inputs, settings), source, checkpoints / "replay")
    whole = make_schedule(inputs, general, encoder, settings)
    schedule = whole.part(0, settings.max_steps)
    if len(schedule) < len(whole):
        say(f"`train.max_steps` leaves out {len(whole) - len(schedule):,} steps, and their rows.")
    batch_plan = plan_batches(model, Size.of(base), settings, device)
    if saved and device.kind == "cpu" and not batch_plan.gradient_checkpointing:
        batch_plan = BatchPlan(batch_plan.micro_batch_tokens, saved["fit"]["lanes"], False)
    run = Run(methods.trainable(model, settings, batch_plan), settings, device, batch_plan)
    if settings.optimizer == "adamw_whitened" and settings.method == "lora":
        whiten(run, whole.examples())
    if saved:
        say(f"Resuming after step {done} of {len(schedule)}.")
        run.restore(saved)
    del saved
    held_out = Schedule(inputs.token_file, inputs.held_out, schedule.step_rows)
    with _tensorboard(settings.tensorboard, checkpoints.parent.name, done) as log_scalar:
        run.train(schedule, held_out, checkpoints, log_scalar)
    return run, schedule


def train_adapter(
    dataset: Path, study: Path, base: Checkpoint, settings: Train, checkpoints: Path, adapter: Path
) -> None:
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    settings = settings.model_copy(
        update={"max_length": min(settings.max_length, base.config["max_position_embeddings"])}
    )
    encoder = Encoder(tokenizer, settings.max_length)
    device = choose_device(settings.device, settings.precision, base)
    if gpu := gpu_of(device.kind):
        check_gpu(base, settings, gpu)
    quant = choose_quant(base, settings, gpu)
    checkpoints.mkdir(parents=True, exist_ok=True)
    with memory_advice(base, settings), tempfile.TemporaryFile(dir=checkpoints) as file:
        chars = settings.reading_chars if settings.reading_rows else None
        inputs = read_examples(dataset, study, encoder, TokenFile(file), settings.validation, chars)
        run, schedule = _trained(inputs, encoder, settings, base, device, quant, checkpoints)
        if distributed.rank():
            return
        methods.save(run.model, base, settings, tokenizer.chat, adapter)
        as_base = methods.as_base(run.model, base, settings)
        save_reference(adapter, measure_probes(run.model, device, tokenizer, schedule, as_base))
        write_json(adapter / "training_summary.json", _summary(run, base, schedule, quant))
        tokens, steps = schedule.tokens(), len(schedule)
        say(f"Trained {tokens:,} tokens in {steps} steps and {duration(run.seconds)}.")
