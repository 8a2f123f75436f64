"""One run of study: the estimate for it and for training, then the teacher's work."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from shelftune.compute.device import choose_device, gpu_of
from shelftune.compute.estimate import guard_cpu, rates_on
from shelftune.compute.hardware.memory import as_stored, choose_quant
from shelftune.compute.model import memory_advice
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import open_model
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import counted, duration, say
from shelftune.study.budget import BUDGETS, Budget, WrittenBudget
from shelftune.study.held_out import held_out_questions
from shelftune.study.mix import Mix
from shelftune.study.outputs import Studied
from shelftune.study.passages import StudyPassage
from shelftune.study.recipe import CACHE
from shelftune.study.shelf import budget_rates, plan_work
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.name import parse_teacher
from shelftune.study.teachers.prompt import Teacher
from shelftune.study.teachers.served import AT_ONCE, OllamaTeacher, OpenAITeacher

TIMING = CACHE / "timing.json"
"""How long the last run took once its teacher was loaded. The trial reads this."""


@contextmanager
def open_teacher(config: Config, model: Checkpoint) -> Iterator[Teacher]:
    """`model` is the checkpoint that teaches, unless `study.teacher` names a server."""
    name = parse_teacher(config.study.teacher)
    slots = config.study.slots or AT_ONCE
    # `num_thread` describes the machine, so it applies to the teacher too.
    threads = int(config.ollama.parameters.get("num_thread", 0)) or None
    teacher: Teacher
    with ExitStack() as stack:
        if name.kind == "address":
            teacher = OpenAITeacher(config.study.teacher, slots)
        elif name.kind == "ollama":
            ollama = stack.enter_context(connect(ollama_host(config), slots))
            teacher = OllamaTeacher(ollama, name.model, slots, threads)
        else:
            device = choose_device(config.train.device, config.train.precision, model)
            settings = config.train if name.kind == "base" else as_stored(model)
            quant = choose_quant(model, settings, gpu_of(device.kind))
            teacher = LocalTeacher(model, device, quant)
        stack.callback(teacher.close)
        yield teacher


@contextmanager
def opened_budget(
    config: Config, dataset: Path, base: Checkpoint, record: Path, ranked: Sequence[StudyPassage]
) -> Iterator[Budget]:
    """Print the estimate, and load the teacher if it has work. `record` is results/teacher.json."""
    settings, name = config.study, parse_teacher(config.study.teacher)
    model = open_model(record) if name.kind == "checkpoint" else base
    with memory_advice(base, config.train), open_teacher(config, model) as teacher:
        tokenizer = ChatTokenizer(base.folder, format_for(base))
        answers = settings.answers_of(teacher.parameters)
        device = choose_device(config.train.device, config.train.precision, base)
        rates = rates_on(device, config.train, base, model, teacher_name=settings.teacher)
        kept = budget_rates(config, base, model, rates, keep=True)
        limit, ratio, work = plan_work(config, dataset, tokenizer, answers, kept)
        mix = Mix(tokenizer, settings.methods_of(answers), ratio)
        budget = BUDGETS[answers](teacher, mix, limit)
        left = [(len(p.facts), budget.work_left(p)) for p in budget.likely_passages(ranked)]
        if facts := sum(count for count, share in left if share):
            studying, training = rates.estimate(work)
            studying *= sum(count * share for count, share in left) / sum(n for n, _ in left)
            say(
                f"{teacher.name} will study {counted(facts, 'sentence')} in about "
                f"{duration(studying)}, and training will then take about {duration(training)} "
                f"on {device}. {rates.basis}"
            )
            guard_cpu(training + (0 if name.is_served else studying), device, config.train.device)
            teacher.load()
        yield budget


def study_passages(
    config: Config,
    dataset: Path,
    base: Checkpoint,
    record: Path,
    ranked: Sequence[StudyPassage],
    studied: Studied,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Add the rows to `studied`. Returns the test questions, and how the rows were made."""
    with opened_budget(config, dataset, base, record, ranked) as budget:
        started, teacher, mix = time.monotonic(), budget.teacher, budget.mix
        written = isinstance(budget, WrittenBudget)
        for passage, made in budget.take(ranked):
            studied.add(passage, made, written)
        write_json(TIMING, {"seconds": round(time.monotonic() - started, 2)})
        if not studied.passages:
            given = f"{config.study.budget}, which allows " * bool(config.study.hours)
            raise UserError(
                f"`study.budget` is {given}{budget.limit:,} tokens, too few for even one passage. "
                "Raise it, or set `study.enabled: false`."
            )
        tests = held_out_questions(studied, ranked[len(studied.passages) :], teacher)
    answers = "written" if written else "extractive"
    return tests, {
        "teacher": teacher.name,
        "answers": answers,
        "methods": mix.methods,
        "ratio": mix.ratio,
    }
