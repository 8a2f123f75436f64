"""Which layers an adapter needs to learn a book, compared on the same rows and steps.

    python benchmarks/layers.py STUDY.jsonl QUESTIONS.jsonl --work DIR [--only NAME...] [--seed N]

STUDY.jsonl is a build's results/study.jsonl, whose answers are the book's sentences. Each run
trains on it once, with whitening and no rehearsal. It is scored by its right answers, and by the
log-likelihood of each answer: alone, after the words before it in the book's sentence, and together
with those words. Each question's scores are kept in DIR. The last line is JSON.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shelftune.compute.device import choose_device
from shelftune.compute.generation import Request, generate
from shelftune.compute.model import load_model
from shelftune.config.model import Train
from shelftune.evaluate.questions import read_questions
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import Conversation, message
from shelftune.models.chat.rows import Row, read_rows
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.source import fetch_model
from shelftune.runtime.files import read_cached, write_json
from shelftune.study.words import stems
from shelftune.text.matching import mentions
from shelftune.train import methods
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.examples import Encoder, TokenFile
from shelftune.train.fresh import ExchangeGenerator, fresh_exchanges
from shelftune.train.loop import Run
from shelftune.train.schedule import Schedule
from shelftune.train.whitening import whiten

TRAINING = {"learning_rate": 1.2e-3, "loraplus_ratio": 8, "adam_beta1": 0.5, "batch_size": 4}
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
WITH_DOWN = {"target_modules": [*ATTENTION, "down_proj"]}
RUNS: dict[str, tuple[dict[str, Any], Any]] = {
    "untrained": ({}, None),
    "attention": ({"target_modules": ATTENTION}, None),
    "wide attention": ({"target_modules": ATTENTION, "rank": 85}, None),
    "first third": (WITH_DOWN, lambda layer, layers: 3 * layer // layers == 0),
    "middle third": (WITH_DOWN, lambda layer, layers: 3 * layer // layers == 1),
    "last third": (WITH_DOWN, lambda layer, layers: 3 * layer // layers == 2),
    "every third": (WITH_DOWN, lambda layer, layers: layer % 3 == 2),
    "all": ({}, None),
}
"""Each run's settings, and the layers that keep an adapter on their down projection."""


@torch.no_grad()
def log_likelihood(model: Any, given: list[int], ids: list[int]) -> list[float]:
    logits = model(
        torch.tensor([given + ids[:-1]]).to(model.device), logits_to_keep=len(ids)
    ).logits
    return list(logits[0].float().log_softmax(-1)[range(len(ids)), ids].tolist())


def score(model: Any, tokenizer: ChatTokenizer, rows: list[Row], questions: Path) -> dict[str, Any]:
    sentences = sorted({row["messages"][-1]["content"] for row in rows})
    asked = read_questions(questions)
    prompts = [tokenizer.direct_prompt([message("user", case.question)]) for case in asked]
    replies = generate(model, [Request(ids, 64) for ids in prompts], [tokenizer.end])
    model.set_attn_implementation("sdpa")  # Training's attention takes only packs.
    scores: dict[str, list[float]] = {"right": [], "alone": [], "within": [], "sentence": []}
    for case, prompt, reply in zip(asked, prompts, replies, strict=True):
        answer = case.answers[0]
        scores["right"].append(mentions(tokenizer.decode(reply.ids), case.answers))
        scores["alone"].append(sum(log_likelihood(model, prompt, tokenizer.plain(answer))))
        if holding := [sentence for sentence in sentences if answer in sentence]:
            sentence = max(holding, key=lambda text: len(stems(text) & stems(case.question)))
            before = sentence.partition(answer)[0]
            each = log_likelihood(model, prompt, tokenizer.plain(before + answer))
            scores["within"].append(sum(each[len(tokenizer.plain(before.rstrip())) :]))
            scores["sentence"].append(sum(each))
    return scores


def measure(name: str, arguments: argparse.Namespace) -> dict[str, Any]:
    keys, keeps = RUNS[name]
    settings = Train.model_validate(TRAINING | keys | {"seed": arguments.seed})
    base = fetch_model(arguments.base, None, "--base")
    device = choose_device("auto", "bfloat16", base)
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    encoder, plan = Encoder(tokenizer, 1024), BatchPlan(4096, 1, False)
    rows = [row for row in read_rows(arguments.study) if "messages" in row]
    model = load_model(base, device)
    if name != "untrained":
        asker = ExchangeGenerator(base, model, device, tokenizer, 32)
        general = fresh_exchanges(96, asker, arguments.work / "general")
        layers = model.model.layers
        model = methods.trainable(model, settings, plan)
        for number, layer in enumerate(layers):
            if keeps and not keeps(number, len(layers)):
                layer.mlp.down_proj = layer.mlp.down_proj.base_layer
        run = Run(model, settings, device, plan)
        chats = (Conversation(exchange.messages(), []) for exchange in general)
        whiten(run, (example for chat in chats for example in encoder.chat("general", chat)))
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
            tokens = TokenFile(file)
            added = tokens.add(example for row in rows for example in encoder.row("study", row))
            order = np.random.default_rng(arguments.seed).permutation(added).tolist()
            schedule = Schedule(tokens, order, settings.batch_size)
            run.train(schedule, schedule.part(0, 0), Path(folder))
    with device.autocast():
        return score(model, tokenizer, rows, arguments.questions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table = {}
    for name in arguments.only:
        kept = arguments.work / f"{name}, seed {arguments.seed}.json"
        write_json(kept, scores := read_cached(kept) or measure(name, arguments))
        table[name] = {key: round(float(np.mean(each)), 3) for key, each in scores.items()}
        print(f"{name:16}{table[name]}", flush=True)
    print(json.dumps(table))


if __name__ == "__main__":
    main()
