"""Accepted tokens a second of a teacher in Ollama, beside the same model in transformers.

    python benchmarks/teacher.py [--model NAME] [--sentences N] [--threads N] [--slots N]

Each writes about the same passages of the sample book, through study's own prompts and checks.
Only the teacher's words in the rows that are kept count. The last line of output is JSON.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import chdir, closing
from typing import NamedTuple

import psutil
import torch
from tokenizers import Tokenizer

from shelftune.compute.device import choose_device
from shelftune.folders import BUNDLE
from shelftune.models.source import fetch_model
from shelftune.study.methods import questions
from shelftune.study.mix import PassageRows
from shelftune.study.passages import StudyPassage, book_passages
from shelftune.study.teachers.engine import EngineTeacher
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import Prompt, Teacher


class Clock(NamedTuple):
    wall: float
    cpu: float
    """Of this process and its servers, which other work on the machine does not add to."""

    @classmethod
    def now(cls) -> "Clock":
        own = psutil.Process()
        times = [process.cpu_times() for process in [own, *own.children(recursive=True)]]
        return cls(time.perf_counter(), sum(sum(each[:4]) for each in times))


def sample(count: int) -> list[StudyPassage]:
    handbook = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")
    taken: list[StudyPassage] = []
    for passage in book_passages([{"id": "", "text": handbook}]):
        if sum(len(other.facts) for other in taken) < count:
            taken.append(passage)
    return taken


def accepted(passage: StudyPassage, made: PassageRows) -> list[str]:
    """An extractive answer is the book's words, and not the teacher's."""
    texts = [entry["content"] for row in made.rows for entry in row["messages"]]
    return [text for text in texts if text not in {fact.text for fact in passage.facts}]


def measure(
    teacher: Teacher, studied: Sequence[StudyPassage], tokenizer: Tokenizer
) -> dict[str, float]:
    with closing(teacher):
        cold = Clock.now()
        teacher.generate([Prompt("code", ("pass",), 0, 0, 1)])
        start = Clock.now()
        written = questions.generate(studied, teacher, False)
        end = Clock.now()
    texts = [text for pair in zip(studied, written, strict=True) for text in accepted(*pair)]
    tokens = sum(len(tokenizer.encode(text, add_special_tokens=False)) for text in texts)
    return {
        "accepted_tokens": tokens,
        "per_second": round(tokens / (end.wall - start.wall), 2),
        "per_cpu_second": round(tokens / (end.cpu - start.cpu), 2),
        "cpu_seconds": round(end.cpu - start.cpu, 1),
        "cpu_seconds_to_start": round(start.cpu - cold.cpu, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sentences", type=int, default=14)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--slots", type=int)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    model = fetch_model(arguments.model, None, "--model")
    tokenizer = Tokenizer.from_file(str(model.folder / "tokenizer.json"))
    device, studied = choose_device("auto", "auto", model), sample(arguments.sentences)
    table = {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        teachers: dict[str, Teacher] = {
            "ollama": EngineTeacher(model, device, None, arguments.slots, arguments.threads),
            "transformers": LocalTeacher(model, device),
        }
        for name, teacher in teachers.items():
            table[name] = measure(teacher, studied, tokenizer)
            print(name, table[name], flush=True)
    ratios = {
        f"ratio_{key}": round(table["ollama"][key] / table["transformers"][key], 2)
        for key in ("per_second", "per_cpu_second")
    }
    print(json.dumps(ratios | table | {"device": str(device)}))


if __name__ == "__main__":
    main()
