"""Study's peak memory on a large shelf, over that on a shelf a tenth of the size.

    python benchmarks/study_memory.py [--characters N] [--ratios R...] [--checks]

The study rule runs in a process of its own for each shelf, with a fake teacher, on made-up words.
To save hours, tokens are counted by length, and the checks are off unless --checks is given. The
largest run writes about 2 GB to the temporary folder. The last line is JSON.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, chdir, nullcontext
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from random import Random
from unittest.mock import patch

from shelftune.compute.hardware.workload import CHARS_PER_TOKEN
from shelftune.config.schema import Config
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.source import fetch_model, record_model
from shelftune.runtime.files import read_json, write_jsonl
from shelftune.runtime.stage import peak_bytes
from shelftune.study.__main__ import study
from shelftune.study.checks import Checker
from shelftune.study.teachers.prompt import Prompt, Teacher

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROW_SENTENCES, BOOK_ROWS = 12, 350


class FakeTeacher(Teacher):
    """A reply is the text that was asked about, started at another word. Its batch is a GPU's."""

    name = identity = "fake"
    batch_factor = 12

    def _reply(self, prompt: Prompt) -> str:
        if prompt.task == "judge":
            return "Yes"
        words = prompt.values[-1].rstrip(".").split()
        starts = Random(prompt.seed).sample(range(len(words)), min(4, len(words)))
        tag = format(prompt.seed, "o").translate(str.maketrans("01234567", "abcdefgh"))
        lines = [" ".join([*words[at:], tag, *words[:at]]) for at in starts]
        if prompt.task in ("aimed", "overview"):
            return "\n".join(f"Q: What of {line[:50]}?\nA: {line[:200]}." for line in lines)
        return "\n".join(f"- {line}." for line in lines[: 4 if len(words) < 50 else 1])

    def generate(self, prompts: Sequence[Prompt]) -> list[str]:
        return [self._reply(prompt) if prompt.is_chat else "" for prompt in prompts]


def write_shelf(characters: int) -> None:
    rng = Random(0)
    words = ["".join(rng.choices("aeioulmnrstk", k=rng.randint(3, 9))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))

    def text() -> str:
        drawn = (rng.choices(words, cum_weights=weights, k=18) for _ in range(ROW_SENTENCES))
        return " ".join(" ".join(sentence).capitalize() + "." for sentence in drawn)

    ids = [str(number) for number in range(characters // len(text()))]
    write_jsonl(Path("dataset"), ({"id": row, "text": text()} for row in ids))
    starts = range(0, len(ids), BOOK_ROWS)
    write_jsonl(Path("books"), ({"rows": ids[at : at + BOOK_ROWS]} for at in starts))


def tokens_by_length(_: ChatTokenizer, text: str, continued: bool = False) -> list[int]:
    return [0] * round(len(text) / CHARS_PER_TOKEN)


def measure(characters: int, ratio: float, checks: bool) -> dict[str, int]:
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        record_model(Path("base"), fetch_model(BASE, None, "BASE"))
        write_shelf(characters)
        for fake in (
            patch("shelftune.study.session.open_teacher", lambda *_: nullcontext(FakeTeacher())),
            patch.object(ChatTokenizer, "plain", tokens_by_length),
            nullcontext() if checks else patch.object(Checker, "fault", lambda *_: None),
        ):
            stack.enter_context(fake)
        keys = {"study": {"budget": "all", "ratio": ratio}, "train": {"device": "cpu"}}
        files = "dataset", "base", "teacher", "rows", "questions", "stats", "books"
        study(Config.model_validate(keys), *map(Path, files))
        return {"peak_mb": peak_bytes() >> 20, "tokens": read_json(Path("stats"))["tokens"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--characters", type=int, default=10_000_000)
    parser.add_argument("--ratios", type=int, nargs="+", default=[12, 56])
    parser.add_argument("--checks", action="store_true")
    arguments, results = parser.parse_args(), {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for ratio in arguments.ratios:
            small, large = (
                pool.submit(measure, characters, ratio, arguments.checks).result()
                for characters in (arguments.characters // 10, arguments.characters)
            )
            growth = round(large["peak_mb"] / small["peak_mb"], 2)
            results[ratio] = {"small": small, "large": large, "growth": growth}
            print(f"At a ratio of {ratio}: {results[ratio]}", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
