"""What a build would study, and its hours, memory and disk. No weights are needed."""

from collections import Counter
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
from shelftune.dataset.review import is_approved
from shelftune.errors import UserError
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.rows import read_rows, row_text
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import model_settings
from shelftune.runtime.files import read_cached, read_json
from shelftune.study.shelf import budget_rates, plan_work
from shelftune.study.teachers.name import parse_teacher
from shelftune.workflow.fingerprints import BASE_RECORD, DATASET
from shelftune.workflow.recall import SMALLER_BASE, measured_recall

if TYPE_CHECKING:
    from shelftune.compute.device import Device

LARGE_BASE = 5e9


@dataclass(frozen=True)
class Outlook:
    """Its fields are the keys of `shelftune plan --json`."""

    base: str
    machine: str
    characters: int
    coverage: float
    books: dict[str, float]
    """The share of each book that is studied."""
    ratio: float
    tokens: int
    study_hours: float
    training_hours: float
    memory_bytes: int
    available_bytes: int
    memory_kind: str
    fits: bool
    disk_bytes: int
    basis: str
    """Where the hours come from, as a sentence."""
    advice: list[str]
    """What such a run was measured to learn, and what would teach more."""
    needs_approval: bool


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
) -> tuple[float, float, str]:
    """The bytes that a run needs, those that the machine has, and their kind."""
    if isinstance(machine, GpuSpec):
        total = machine.memory
    elif machine.gpu:
        total = machine.gpu.mem_get_info()[1]
    else:
        quant, value_bytes = choose_quant(base, config.train, None), machine.dtype.itemsize
        training = Size.of(base).training_bytes(config.train, quant, value_bytes)
        quant = quant if teacher is base else teacher.quantization
        study = Size.of(teacher).weight_bytes(quant, value_bytes)
        return max(training, study) + RAM_OVERHEAD, psutil.virtual_memory().total, "RAM"
    own = plan_memory(base, config.train, total)
    teaching = own if teacher is base else plan_memory(teacher, as_stored(teacher), total)
    return max(own.training_bytes, teaching.study_bytes), total, "GPU memory"


def _characters() -> tuple[Counter[str], Counter[str]]:
    """Each book's text to study: in the rows that are marked `first`, and in the rest."""
    books = read_json(DATASET.with_suffix(".stats.json"))["books"]
    book_of = {row: book["path"] for book in books for row in book["rows"]}
    first, rest = Counter[str](), Counter[str]()
    for row in read_rows(DATASET):
        if "text" in row or row.get("kind") == "code":
            (first if row.get("first") else rest)[book_of[row["id"]]] += len(row_text(row))
    return first, rest


def _by_book(first: Counter[str], rest: Counter[str], coverage: float) -> dict[str, float]:
    """After the marked rows, study takes the same share of every book."""
    whole = first + rest
    early = min(coverage * whole.total(), first.total())
    shares = early / (first.total() or 1), (coverage * whole.total() - early) / (rest.total() or 1)
    return {b: (shares[0] * first[b] + shares[1] * rest[b]) / size for b, size in whole.items()}


def _advice(config: Config, base: Checkpoint, answers: str, ratio: float) -> list[str]:
    if not config.study.enabled:
        return []
    advice = [measured_recall(ratio, answers)]
    if answers == "written" and not config.study.hours:
        advice.append("To fill a night or a day with a higher ratio, set `study.budget: 24 h`.")
    if Size.of(base).parameters > LARGE_BASE:
        advice.append(f"{SMALLER_BASE}. Compare: shelftune plan --preset smollm3-3b")
    return advice


def outlook(config: Config, gpu: GpuSpec | None = None) -> Outlook:
    """The dataset must be built. A `gpu` is planned for in place of the one that would train."""
    base = _base(config)
    machine = gpu or _machine(config, base)
    name = parse_teacher(config.study.teacher if config.study.enabled else "base")
    teacher = base
    if name.kind == "checkpoint":
        teacher = model_settings(name.model, None, "study.teacher")
    answers = config.study.answers_of(None if name.is_served else Size.of(teacher).parameters)
    is_guess = isinstance(machine, GpuSpec) and not gpu
    rates = rates_on(
        machine, config.train, base, teacher, teacher_name=config.study.teacher, any_trial=is_guess
    )
    kept = rates if gpu else budget_rates(config, base, teacher, rates, keep=False)
    has_tokenizer = (base.folder / "tokenizer.json").exists()
    tokenizer = ChatTokenizer(base.folder, format_for(base)) if has_tokenizer else None
    _, ratio, work = plan_work(config, DATASET, tokenizer, answers, kept)
    seconds = rates.estimate(work)
    memory, available, memory_kind = _memory(config, base, teacher, machine)
    where = f"an {machine.name}" if isinstance(machine, GpuSpec) else str(machine)
    basis = rates.basis
    if is_guess:
        basis += f" The GPU is not in this machine, so {where} is assumed. Name yours with --card."
    if name.is_served and not rates.measured:
        basis += " The teacher is assumed to be as fast as the base."
    first, rest = _characters()
    return Outlook(
        base=base.name,
        machine=where,
        characters=first.total() + rest.total(),
        coverage=work.coverage,
        books=_by_book(first, rest, work.coverage),
        ratio=ratio,
        tokens=round(work.trained),
        study_hours=seconds.study / 3600,
        training_hours=seconds.training / 3600,
        memory_bytes=round(memory),
        available_bytes=round(available),
        memory_kind=memory_kind,
        fits=memory <= available,
        disk_bytes=round(disk_need(config, base) + work.disk_bytes(config.train)),
        basis=basis,
        advice=_advice(config, base, answers, ratio),
        needs_approval=config.select.require_review and not is_approved(DATASET),
    )
