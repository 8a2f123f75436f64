"""Ways of studying one book, compared at equal training compute.

    python benchmarks/methods.py LIBRARY QUESTIONS.jsonl --work DIR [--only NAME...] [--seed N]

Each run studies and trains with shelftune's own code and no rehearsal, and is then asked in
transformers, greedily and with no search. Runs that are finished in DIR are kept, and one that was
stopped goes on. The last line is JSON.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shelftune.compute.device import choose_device
from shelftune.compute.generation import Request, generate
from shelftune.config.model import Train
from shelftune.config.study import DEFAULT_METHODS
from shelftune.evaluate.questions import read_questions
from shelftune.folders import BUNDLE
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.source import fetch_model
from shelftune.runtime.files import read_cached, write_json, write_jsonl, write_text
from shelftune.study.budget import BUDGETS
from shelftune.study.mix import Mix
from shelftune.study.outputs import studied_beside
from shelftune.study.shelf import shelf_passages
from shelftune.study.teachers.local import LocalTeacher
from shelftune.text.matching import mentions
from shelftune.train import methods
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.checkpoints import load_checkpoint
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.inputs import read_examples
from shelftune.train.loop import Run
from shelftune.train.schedule import Schedule, make_schedule

DATASET = Path("results/dataset.jsonl")
SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B"))
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
STEP_TOKENS = 200
TRAINING = {"rank": 32, "learning_rate": 1.92e-3, "loraplus_ratio": 16, "adam_beta1": 0.5}
ONE_BARE_PASS = {"tool_rows": 0, "general_rows": 0, "reading_rows": 0}
ANSWER_TOKENS, ANSWER_WORDS = 80, 60


@dataclass(frozen=True)
class Trial:
    methods: list[str]
    ratio: float = 12
    train: dict[str, Any] = field(default_factory=dict)
    written: bool = False
    """By the large teacher. Otherwise the base is its own, and extractive."""


BEST = DEFAULT_METHODS["extractive"]
TRIALS = {
    "untrained": Trial(["cues"], 0),
    "questions+cues": Trial(BEST),
    "cues": Trial(["cues"]),
    "written": Trial(DEFAULT_METHODS["written"], written=True),
    "written+cues": Trial(BEST, written=True),
    "attention": Trial(BEST, train={"target_modules": ATTENTION}),
    "wide attention": Trial(BEST, train={"target_modules": ATTENTION, "rank": 85}),
    "at 4": Trial(BEST, 4),
    "at 40": Trial(BEST, 40),
}


def affordable(schedule: Schedule, tokens: float) -> Schedule:
    """The first steps that cost so much."""
    for taken in range(len(schedule)):
        step = schedule.part(taken, taken + 1)
        tokens -= step.computed.total()
        if tokens < 0:
            return schedule.part(0, taken)
    return schedule


def measure(folder: Path, trial: Trial, seed: int, student: str, questions: Path) -> dict[str, Any]:
    teacher, answers = (LARGE, "written") if trial.written else (student, "extractive")
    base, teaching = (fetch_model(model, None, "--base") for model in (student, teacher))
    device = choose_device("auto", "auto", base)
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    passages = shelf_passages(DATASET)
    source = sum(len(tokenizer.plain(passage.text)) for passage in passages)
    mix = Mix(tokenizer, trial.methods, max(2, trial.ratio))
    budget = BUDGETS[answers](LocalTeacher(teaching, device), mix, math.inf)
    with studied_beside(folder / "study.jsonl") as studied:
        for passage, made in budget.take(passages):
            studied.add(passage, made, trial.written)
        write_jsonl(folder / "study.jsonl", studied.rows())
    del budget
    keys = TRAINING | ONE_BARE_PASS | {"keep_checkpoints": 1, "seed": seed}
    settings = Train.model_validate(keys | trial.train)
    encoder = Encoder(tokenizer, settings.max_length)
    with tempfile.TemporaryFile() as file:
        inputs = read_examples(DATASET, folder / "study.jsonl", encoder, TokenFile(file), settings)
        # Steps have equal tokens, so that long rows do not get fewer of them.
        rows = make_schedule(inputs, [], encoder, settings)
        size = max(1, round(STEP_TOKENS * len(rows.order) / rows.computed.total()))
        settings = settings.model_copy(update={"batch_size": size})
        schedule = affordable(make_schedule(inputs, [], encoder, settings), trial.ratio * source)
        plan = BatchPlan(4 * settings.max_length, 1, False)
        model = methods.trainable(methods.load_for(base, settings, device, None), settings, plan)
        run = Run(model, settings, device, plan)
        if saved := load_checkpoint(folder / "checkpoints"):
            run.restore(saved)
        run.train(schedule, schedule.part(0, 0), folder / "checkpoints")
        tokens = schedule.computed.total()
    asked = read_questions(questions)
    prompts = [tokenizer.direct_prompt([message("user", case.question)]) for case in asked]
    written = generate(model, [Request(ids, ANSWER_TOKENS) for ids in prompts], [tokenizer.end])
    replies = [" ".join(tokenizer.decode(reply.ids).split()[:ANSWER_WORDS]) for reply in written]
    right = sum(mentions(reply, case.answers) for reply, case in zip(replies, asked, strict=True))
    return {
        "right": right,
        "of": len(asked),
        "ratio": round(tokens / source, 1),
        "replies": replies,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--base", default=SMALL)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--seed", type=int, default=0, help="for the order and the adapter's start")
    arguments = parser.parse_args()
    library, questions = arguments.library.resolve(), arguments.questions.resolve()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    if not DATASET.exists():
        write_text(Path("config.yaml"), json.dumps({"library": str(library), "topic": None}))
        snakemake = Path(sys.executable).with_name("snakemake")
        subprocess.run([snakemake, "-s", BUNDLE / "Snakefile", DATASET], check=True)
    table = {}
    for name in arguments.only:
        run = f"{name}, seed {arguments.seed}"
        kept = Path("runs", Path(arguments.base).name, run, "result.json")
        result = read_cached(kept) or measure(
            kept.parent, TRIALS[name], arguments.seed, arguments.base, questions
        )
        write_json(kept, result)
        table[name] = {key: result[key] for key in ("right", "of", "ratio")}
        print(f"{name:18}{result['right']}/{result['of']} at {result['ratio']}", flush=True)
    print(json.dumps(table))


if __name__ == "__main__":
    main()
