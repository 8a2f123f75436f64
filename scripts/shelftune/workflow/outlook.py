"""What a build would study, and its hours, memory and disk. No weights are needed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from shelftune.compute.estimate import rates_on
from shelftune.compute.hardware.gpus import GpuSpec, preset_gpu, published_base
from shelftune.compute.hardware.memory import as_stored, choose_quant, plan_memory
from shelftune.compute.hardware.size import RAM_OVERHEAD, Size
from shelftune.compute.resources import disk_need
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import model_settings
from shelftune.runtime.files import read_cached, read_json
from shelftune.study.passages import StudyPassage
from shelftune.study.shelf import budget_rates, plan_work, shelf_passages
from shelftune.study.teachers.name import parse_teacher
from shelftune.workflow.fingerprints import BASE_RECORD, DATASET

if TYPE_CHECKING:
    from shelftune.compute.device import Device


@dataclass(frozen=True)
class Outlook:
    """Its fields are the keys of `shelftune plan --json`."""

    base: str
    machine: str
    characters: int
    coverage: float
    books: dict[str, float]
    """The share of each book that is studied."""
    tokens: int
    study_hours: float
    training_hours: float
    memory_bytes: int
    fits: bool
    disk_bytes: int
    basis: str
    """Where the hours come from, as a sentence."""


def _base(config: Config) -> Checkpoint:
    """A preset's base is known even with no network."""
    if config.base.gguf_alone:
        if not (record := read_cached(BASE_RECORD)):
            raise UserError("A GGUF base must be unpacked first. Run: shelftune run base.json")
        return Checkpoint(config.base.model, Path(record["folder"]), "")
    try:
        return model_settings(config.base.model, config.base.revision, "base.model")
    except UserError:
        if published := published_base(config.base.model):
            return published
        raise


def _machine(config: Config, base: Checkpoint) -> "Device | GpuSpec":
    """The device that would train, or the preset's GPU if that device is not in this machine."""
    if not config.ssh.host:
        from shelftune.compute.device import choose_device

        with suppress(UserError):
            return choose_device(config.train.device, config.train.precision, base)
    return preset_gpu(config.base.model)


def _memory(
    config: Config, base: Checkpoint, teacher: Checkpoint, machine: "Device | GpuSpec"
) -> tuple[float, float]:
    """The bytes that a run needs, and those that the machine has."""
    if isinstance(machine, GpuSpec):
        total = machine.memory
    elif machine.gpu:
        total = machine.gpu.mem_get_info()[1]
    else:
        quant, value_bytes = choose_quant(base, config.train, None), machine.dtype.itemsize
        training = Size.of(base).training_bytes(config.train, quant, value_bytes)
        quant = quant if teacher is base else teacher.quantization
        study = Size.of(teacher).weight_bytes(quant, value_bytes)
        return max(training, study) + RAM_OVERHEAD, psutil.virtual_memory().total
    own = plan_memory(base, config.train, total)
    teaching = own if teacher is base else plan_memory(teacher, as_stored(teacher), total)
    return max(own.training_bytes, teaching.study_bytes), total


def _by_book(found: Sequence[StudyPassage], coverage: float) -> dict[str, float]:
    books = read_json(DATASET.with_suffix(".stats.json"))["books"]
    book_of = {row: book["path"] for book in books for row in book["rows"]}
    whole, taken = Counter[str](), Counter[str]()
    left = coverage * sum(len(passage.text) for passage in found)
    for passage in found:
        left -= len(passage.text)
        whole[book_of[passage.row]] += len(passage.text)
        taken[book_of[passage.row]] += len(passage.text) * (left >= -len(passage.text) / 2)
    return {path: taken[path] / chars for path, chars in whole.items()}


def outlook(config: Config) -> Outlook:
    """The dataset must be built."""
    base = _base(config)
    machine = _machine(config, base)
    name = parse_teacher(config.study.teacher if config.study.enabled else "base")
    teacher = base
    if name.kind == "checkpoint":
        teacher = model_settings(name.model, None, "study.teacher")
    answers = config.study.answers_of(None if name.is_served else Size.of(teacher).parameters)
    rates = rates_on(machine, config.train, base, teacher)
    kept = budget_rates(config, base, teacher, rates, keep=False)
    found = shelf_passages(DATASET, DATASET.with_suffix(".books.jsonl"))
    has_tokenizer = (base.folder / "tokenizer.json").exists()
    tokenizer = ChatTokenizer(base.folder, format_for(base)) if has_tokenizer else None
    work = plan_work(config, DATASET, tokenizer, answers, kept).work
    seconds = rates.estimate(work)
    memory, available = _memory(config, base, teacher, machine)
    where, basis = str(machine), rates.basis
    if isinstance(machine, GpuSpec):
        where = f"an {machine.name}"
        basis += f" The GPU that trains is not in this machine, so the plan assumes {where}."
    if name.is_served and not rates.measured:
        basis += " The teacher is assumed to be as fast as the base."
    return Outlook(
        base=base.name,
        machine=where,
        characters=sum(len(passage.text) for passage in found),
        coverage=work.coverage,
        books=_by_book(found, work.coverage),
        tokens=round(work.trained),
        study_hours=seconds.study / 3600,
        training_hours=seconds.training / 3600,
        memory_bytes=round(memory),
        fits=memory <= available,
        disk_bytes=round(disk_need(config, base)),
        basis=basis,
    )
