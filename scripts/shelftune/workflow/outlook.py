"""What a build of the dataset would study, and its hours, memory and disk, with no weights."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import psutil
from tokenizers import Tokenizer

from shelftune.base.resources import disk_need
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import read_cached, read_json
from shelftune.hardware.bases import published_base
from shelftune.hardware.cards import Card, cards
from shelftune.hardware.forecast import forecast
from shelftune.hardware.memory import choose_quant
from shelftune.hardware.pace import Pace
from shelftune.hardware.size import GPU_OVERHEAD, RAM_OVERHEAD, Size
from shelftune.hardware.workload import CHARS_PER_TOKEN, writes_own_answers
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import model_settings
from shelftune.study.passages import Passage
from shelftune.study.shelf import read_books, shelf_passages, shelf_size, studied_size
from shelftune.study.teachers.name import parse_teacher
from shelftune.workflow.fingerprints import BASE_RECORD, DATASET

USUAL_CARD = "RTX 5060 Ti"


@dataclass(frozen=True)
class Machine:
    name: str
    pace: Pace
    memory_bytes: float
    fits: bool
    basis: str


@dataclass(frozen=True)
class Outlook:
    """Its fields are the keys of `shelftune plan --json`."""

    base: str
    machine: str
    characters: int
    coverage: float
    books: dict[str, float]
    """The share of each that is studied."""
    tokens: int
    study_hours: float
    training_hours: float
    memory_bytes: int
    fits: bool
    disk_bytes: int
    basis: str
    """Where the hours come from, as a sentence."""


def _base(config: Config, scratch: Path) -> tuple[Checkpoint, Card | None]:
    """A preset's base is known even with no network, and has a card that it is meant for."""
    published = published_base(config.base.model, scratch)
    if config.base.gguf_alone:
        if not (record := read_cached(BASE_RECORD)):
            raise UserError("A GGUF base must be unpacked first. Run: shelftune run base.json")
        return Checkpoint(config.base.model, Path(record["folder"]), ""), None
    try:
        found = model_settings(config.base.model, config.base.revision, "base.model")
    except UserError:
        if not published:
            raise
        return published
    return found, published[1] if published else None


def _machine(config: Config, base: Checkpoint, teacher: Checkpoint, meant: Card | None) -> Machine:
    import torch

    from shelftune.compute.device import Device, choose_kind, gpu_of, has_bfloat16
    from shelftune.compute.estimate import pace_on

    settings = config.train
    try:
        kind = None if config.ssh.host else choose_kind(settings.device)
    except UserError:
        kind = None
    if kind is None:
        card = meant or cards()[USUAL_CARD]
        own, other = (forecast(model, settings, card) for model in (base, teacher))
        memory = max(own.training_bytes, other.study_bytes)
        basis = "The card that trains is not in this machine, so these are simulated for that one."
        return Machine(f"an {card.name}", Pace.on_card(own, other), memory, own.fits, basis)
    device = Device(kind, torch.bfloat16 if has_bfloat16(kind) or kind != "cpu" else torch.float32)
    gpu = gpu_of(kind)
    quant = choose_quant(base, settings, gpu)
    memory = Size.of(base).training_bytes(settings, quant, device.dtype.itemsize)
    memory += GPU_OVERHEAD if gpu else RAM_OVERHEAD
    fits = memory <= (gpu.total if gpu else psutil.virtual_memory().total)
    basis = "The hours are estimates, for a machine with nothing else to do."
    return Machine(str(device), pace_on(device, base, teacher, settings), memory, fits, basis)


def _counter(base: Checkpoint) -> Callable[[str], float]:
    if not (file := base.folder / "tokenizer.json").exists():
        return lambda text: len(text) / CHARS_PER_TOKEN
    tokenizer = Tokenizer.from_file(str(file))
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False))


def _by_book(found: Sequence[Passage], coverage: float) -> dict[str, float]:
    books = read_json(DATASET.with_suffix(".stats.json"))["books"]
    book_of = {row: book["path"] for book in books for row in book["rows"]}
    whole, taken = Counter[str](), Counter[str]()
    left = coverage * sum(len(passage.text) for passage in found)
    for passage in found:
        left -= len(passage.text)
        whole[book_of[passage.row]] += len(passage.text)
        taken[book_of[passage.row]] += len(passage.text) * (left >= -len(passage.text) / 2)
    return {path: taken[path] / chars for path, chars in whole.items()}


def outlook(config: Config, scratch: Path) -> Outlook:
    """The dataset must be built."""
    base, meant = _base(config, scratch)
    name = parse_teacher(config.study.teacher if config.study.enabled else "base")
    teacher = (
        model_settings(name.model, None, "study.teacher") if name.kind == "checkpoint" else base
    )
    size = Size.of(teacher)
    parameters = size.tables + size.linear + size.experts
    served = name.kind in ("ollama", "address")
    own_answers = writes_own_answers(None if served else parameters, config.study.answers)
    machine, count = _machine(config, base, teacher, meant), _counter(base)
    found = shelf_passages(config.study, DATASET, read_books(DATASET.with_suffix(".books.jsonl")))
    shelf = studied_size(found, count, shelf_size(DATASET, count))
    limit = shelf.limit(config.study, config.train, own_answers, machine.pace.seconds)
    if config.study.by_passage:  # A budget buys whole passages.
        spent = [*accumulate(config.study.ratio * count(passage.text) for passage in found)]
        if 0 < (bought := bisect_right(spent, limit)) < len(spent):
            limit = spent[bought - 1]
    work = shelf.workload(config.study, config.train, own_answers, limit)
    return Outlook(
        base.name,
        machine.name,
        sum(len(passage.text) for passage in found),
        work.coverage,
        _by_book(found, work.coverage),
        round(work.trained),
        machine.pace.study_seconds(work) / 3600,
        machine.pace.training_seconds(work) / 3600,
        round(machine.memory_bytes),
        machine.fits,
        round(disk_need(config, base)),
        machine.basis + " The teacher is taken to be as fast as the base." * served,
    )
