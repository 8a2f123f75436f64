"""One training run, from the rows to a finished adapter folder."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelftune import __version__
from shelftune.base.checkpoint import Checkpoint
from shelftune.base.room import check_card, choose_quant
from shelftune.base.size import Size
from shelftune.chat.catalogue import format_for
from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.device import Device, card_of, choose_device
from shelftune.compute.estimate import guard_cpu, training_seconds
from shelftune.config.model import Train
from shelftune.files import write_json
from shelftune.progress import duration, say
from shelftune.rehearsal.general import general_exchanges
from shelftune.train import methods, team
from shelftune.train.checkpoints import load_checkpoint
from shelftune.train.examples import Encoder
from shelftune.train.fit import Fit, fit_to
from shelftune.train.loop import Record, Run
from shelftune.train.material import Material, read_material
from shelftune.train.plan import Plan, plan_steps
from shelftune.train.probes import measure_probes
from shelftune.train.reference import save_reference
from shelftune.train.replay import ANSWER_TOKENS, base_answers
from shelftune.train.spool import Spool
from shelftune.train.whitening import whiten

TENSORBOARD = Path("logs/tensorboard")


def _summary(run: Run, base: Checkpoint, plan: Plan, quant: str | None) -> dict[str, Any]:
    tokens: Counter[str] = Counter()
    trained: Counter[str] = Counter()
    for example in plan.examples():
        tokens[example.kind] += len(example)
        trained[example.kind] += int(example.trained.sum())
    libraries = {name: version(name) for name in ("torch", "transformers", "peft")}
    return {
        "base": {"model": base.name, "identity": base.identity},
        "settings": run.settings.recipe(),
        "device": run.device.kind,
        "dtype": run.device.dtype_name,
        "quant": quant,
        "batch_plan": asdict(run.fit) | {"processes": team.size()},
        "steps": len(plan),
        "tokens": dict(tokens),
        "trained_tokens": dict(trained),
        "seconds": round(run.seconds, 1),
        "versions": {"shelftune": __version__} | libraries,
        "losses": [round(loss, 4) for loss in run.losses],
        "validation_losses": {step: round(loss, 4) for step, loss in run.validation.items()},
    }


@contextmanager
def _recording(wanted: bool, name: str, done: int) -> Iterator[Record]:
    if not wanted or team.rank():
        yield lambda *_: None
        return
    from tensorboardX import SummaryWriter

    with SummaryWriter(str(TENSORBOARD / name), purge_step=done + 1, flush_secs=30) as writer:
        yield writer.add_scalar


def _announce(
    material: Material,
    encoder: Encoder,
    settings: Train,
    done: int,
    base: Checkpoint,
    device: Device,
) -> None:
    """The estimate comes before the model is loaded, so its general answers are stand-ins."""
    typical = (" word" * (ANSWER_TOKENS // 2), True)
    drafts = general_exchanges(settings.general_rows, lambda asked: [typical] * len(asked))
    tokens = plan_steps(material, drafts, encoder, settings).part(done, settings.max_steps).tokens()
    seconds = training_seconds(tokens, base, device) / (team.size() if device.kind != "cpu" else 1)
    seconds *= 1.5 if settings.method == "full" else 1
    say(f"Training about {tokens:,} tokens on {device} will take about {duration(seconds)}.")
    guard_cpu(seconds, device, settings.device)


def _trained(
    material: Material,
    encoder: Encoder,
    settings: Train,
    base: Checkpoint,
    device: Device,
    quant: str | None,
    checkpoints: Path,
) -> tuple[Run, Plan]:
    with team.leader_first():
        saved = load_checkpoint(checkpoints)
        done = len(saved["losses"]) if saved else 0
        _announce(material, encoder, settings, done, base, device)
        model = methods.load_for(base, settings, device, quant)
        kept = checkpoints / "replay.json"
        answer = partial(base_answers, base, model, encoder.tokenizer, kept=kept)
        general = general_exchanges(settings.general_rows, answer)
    whole = plan_steps(material, general, encoder, settings)
    plan = whole.part(0, settings.max_steps)
    if len(plan) < len(whole):
        say(f"`train.max_steps` leaves out {len(whole) - len(plan):,} steps, and their rows.")
    fit = fit_to(model, Size.of(base), settings, device)
    if saved and device.kind == "cpu" and not fit.recompute:
        fit = Fit(fit.pass_tokens, saved["fit"]["lanes"], recompute=False)
    run = Run(methods.trainable(model, settings, fit), settings, device, fit)
    if settings.optimizer == "adamw_whitened" and settings.method == "lora":
        whiten(run, whole.examples())
    if saved:
        say(f"Resuming after step {done} of {len(plan)}.")
        run.restore(saved)
    del saved
    held_out = Plan(material.spool, material.held_out, plan.step_rows)
    with _recording(settings.tensorboard, checkpoints.parent.name, done) as record:
        run.train(plan, held_out, checkpoints, record)
    return run, plan


def train_adapter(
    dataset: Path, study: Path, base: Checkpoint, settings: Train, checkpoints: Path, adapter: Path
) -> None:
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    settings = settings.model_copy(
        update={"max_length": min(settings.max_length, base.config["max_position_embeddings"])}
    )
    encoder = Encoder(tokenizer, settings.max_length)
    device = choose_device(settings.device, settings.precision, base)
    if card := card_of(device.kind):
        check_card(base, settings, card)
    quant = choose_quant(base, settings, card)
    checkpoints.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=checkpoints) as file:
        material = read_material(dataset, study, encoder, Spool(file), settings.validation)
        run, plan = _trained(material, encoder, settings, base, device, quant, checkpoints)
        if team.rank():
            return
        methods.save(run.model, base, settings, tokenizer.chat, adapter)
        as_base = methods.as_base(run.model, base, settings)
        save_reference(adapter, measure_probes(run.model, tokenizer, plan, as_base))
        write_json(adapter / "training_summary.json", _summary(run, base, plan, quant))
        say(f"Trained {plan.tokens():,} tokens in {len(plan)} steps and {duration(run.seconds)}.")
