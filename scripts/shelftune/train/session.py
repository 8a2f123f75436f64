"""One training run, from the rows to a finished adapter folder."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shelftune.base.checkpoint import Checkpoint
from shelftune.chat.format import ChatTokenizer, format_for
from shelftune.compute.device import choose_device
from shelftune.compute.estimate import guard_cpu, training_seconds
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.files import read_jsonl, write_json
from shelftune.progress import duration, progress, say
from shelftune.rehearsal.general import general_exchanges
from shelftune.train.checkpoints import load_checkpoint
from shelftune.train.examples import Encoder, Example
from shelftune.train.loop import Run
from shelftune.train.lora import attach_adapter, save_adapter
from shelftune.train.plan import Material, Step, count_tokens, plan_steps
from shelftune.train.probes import measure_probes
from shelftune.train.reference import save_reference
from shelftune.train.replay import ANSWER_TOKENS, base_answers


def _material(dataset: Path, study: Path, encoder: Encoder) -> Material:
    text: list[Example] = []
    chats: list[Example] = []
    with progress("Tokenizing", unit="rows") as task:
        for row in read_jsonl(dataset):
            if "messages" in row:
                chats += encoder.row("conversations", row)
            else:
                text += encoder.row("text", row)
            task.advance()
    if not text and not chats:
        raise UserError(f"{dataset} has no text and no assistant message to learn. Add some.")
    return Material(text, chats, list(read_jsonl(study)))


def _summary(run: Run, base: Checkpoint, steps: Sequence[Step]) -> dict[str, Any]:
    tokens: Counter[str] = Counter()
    trained: Counter[str] = Counter()
    for example in (example for step in steps for example in step):
        tokens[example.kind] += len(example)
        trained[example.kind] += int(example.trained.sum())
    return {
        "base": {"model": base.name, "identity": base.identity},
        "settings": run.settings.recipe(),
        "device": run.device.kind,
        "dtype": run.device.dtype_name,
        "steps": len(steps),
        "tokens": dict(tokens),
        "trained_tokens": dict(trained),
        "seconds": round(run.seconds, 1),
        "versions": {
            name: version(name) for name in ("shelftune", "torch", "transformers", "peft")
        },
        "losses": [round(loss, 4) for loss in run.losses],
    }


def train_adapter(
    dataset: Path, study: Path, base: Checkpoint, settings: Train, checkpoints: Path, adapter: Path
) -> None:
    device = choose_device(settings.device, settings.precision, base)
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    settings = settings.model_copy(
        update={"max_length": min(settings.max_length, base.config["max_position_embeddings"])}
    )
    encoder = Encoder(tokenizer, settings.max_length)
    material = _material(dataset, study, encoder)
    saved = load_checkpoint(checkpoints)
    done = len(saved["losses"]) if saved else 0

    # The estimate comes before the model is loaded, so its general answers are stand-ins.
    typical = (" word" * (ANSWER_TOKENS // 2), True)
    drafts = general_exchanges(settings.general_rows, lambda asked: [typical] * len(asked))
    tokens = count_tokens(
        plan_steps(material, drafts, encoder, settings)[done : settings.max_steps]
    )
    seconds = training_seconds(tokens, base, device)
    say(f"Training about {tokens:,} tokens on {device} will take about {duration(seconds)}.")
    guard_cpu(seconds, device, settings.device)

    model = load_model(base, device)
    answer = partial(base_answers, base, model, tokenizer, kept=checkpoints / "replay.json")
    planned = plan_steps(
        material, general_exchanges(settings.general_rows, answer), encoder, settings
    )
    steps = planned[: settings.max_steps]
    if len(steps) < len(planned):
        say(f"`train.max_steps` leaves out {len(planned) - len(steps):,} steps, and their rows.")
    run = Run(attach_adapter(model, settings, device), settings, device)
    if saved:
        say(f"Resuming after step {done} of {len(steps)}.")
        run.restore(saved)
    run.train(steps, checkpoints)

    save_adapter(run.model, base, tokenizer.chat, adapter)
    seen = [example for step in steps for example in step]
    save_reference(adapter, measure_probes(run.model, tokenizer, seen))
    write_json(adapter / "training_summary.json", _summary(run, base, steps))
    say(
        f"Trained {count_tokens(steps):,} tokens in {len(steps)} steps and {duration(run.seconds)}."
    )
