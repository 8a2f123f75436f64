"""Opening the teacher that `study.teacher` names."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shelftune.compute.device import choose_device, gpu_of
from shelftune.compute.hardware.memory import choose_quant
from shelftune.config.schema import Config
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import open_model
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.study.teachers.engine import EngineTeacher
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.name import parse_teacher
from shelftune.study.teachers.prompt import Teacher
from shelftune.study.teachers.served import AT_ONCE, OllamaTeacher, OpenAITeacher


def _threads(config: Config) -> int | None:
    """`num_thread` describes the machine, so it applies to the teacher too."""
    return int(config.ollama.parameters.get("num_thread", 0)) or None


@contextmanager
def open_teacher(config: Config, base: Checkpoint, record: Path) -> Iterator[Teacher]:
    name = parse_teacher(config.study.teacher)
    slots = config.study.slots or AT_ONCE
    teacher: Teacher
    with ExitStack() as stack:
        if name.kind == "address":
            teacher = OpenAITeacher(config.study.teacher, slots)
        elif name.kind == "ollama":
            ollama = stack.enter_context(connect(ollama_host(config), slots))
            teacher = OllamaTeacher(ollama, name.model, slots, _threads(config))
        else:
            model = base if name.kind == "base" else open_model(record)
            device = choose_device(config.train.device, config.train.precision, model)
            quant = choose_quant(base, config.train, gpu_of(device.kind)) if model is base else None
            if config.study.engine == "ollama":
                teacher = EngineTeacher(model, device, quant, config.study.slots, _threads(config))
            else:
                teacher = LocalTeacher(model, device, quant)
        stack.callback(teacher.close)
        yield teacher
