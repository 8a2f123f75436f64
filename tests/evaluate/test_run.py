"""The stage against a real Ollama. The tiny model answers everything with a greeting."""

import json
import os
import subprocess
import sys
from statistics import fmean

import pytest

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.evaluate import loss
from shelftune.evaluate.knowledge import measure_recall
from shelftune.evaluate.questions import Question
from shelftune.evaluate.results import Results
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.run import evaluate
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.messages import Conversation, message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.ollama.client import Refusal
from shelftune.publish.asking import Respondent, served, served_base
from shelftune.publish.cases import call_cases
from shelftune.publish.definition import Definition

NAME = "tiny-model"
HELLO = Conversation([message("user", "Hello")])


def names(ollama, path, key="models"):
    return {model["name"] for model in ollama._get(path, key) or []}


@pytest.fixture
def definition(built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat = ChatFormat.load(built.results / "adapter")
    return Definition(NAME, "Be brief.", chat.go, chat.stops)


def test_the_users_questions_are_asked_of_all_four(work, ollama):
    questions = [
        {"question": "How do you greet a trader?", "answers": ["hello there"]},
        {"question": "What is the mascot called?", "answers": ["Basalt"]},
    ]
    (work.path / "mine.jsonl").write_text("\n".join(map(json.dumps, questions)))
    work.configure(eval={"questions": "mine.jsonl"})
    before = names(ollama, "tags")
    outcome = work.run("eval.json")
    assert outcome.ran == {"evaluate"}
    results = Results.load(work.results / "eval.json")
    recall = results.trials["recall"]
    assert [trial.right for trial in recall["base"]] == [True, False]
    assert set(recall) == {"base", "tuned", "retrieval", "tuned_search"}
    assert "tortoise named Basalt" in recall["retrieval"][1].retrieved[0]
    assert recall["tuned_search"][1].retrieved == recall["retrieval"][1].retrieved
    assert [trial.cited for trial in recall["tuned_search"]] == [False, True]
    assert "House rules" in recall["tuned_search"][1].citation
    assert results.scores["citation"]["tuned_search"].right == 1
    assert "tortoise named Basalt" in recall["tuned"][1].source
    assert (results.origin, results.questions_file) == ("file", "mine.jsonl")
    assert "How do you greet a trader?" in results.warnings[-1]
    assert results.scores["single_call"]["base"].right == 0
    assert results.scores["stops"]["base"].share > 0.9
    assert results.loss["base"].nats != results.loss["tuned"].nats
    assert "1/2 (9-91%)" in outcome.output
    assert names(ollama, "tags") == before
    assert not {name for name in names(ollama, "ps") if name.startswith(f"{NAME}:")}


def test_the_base_is_asked_once_and_its_tag_always_goes(built, ollama, definition, monkeypatch):
    gguf, before = built.results / "base.gguf", names(ollama, "tags")
    with pytest.raises(KeyboardInterrupt), served_base(ollama, definition, gguf, NAME) as base:
        first = base.chat(HELLO)
        (tag,) = names(ollama, "tags") - before
        assert ollama.show(tag)["system"] == "Be brief."
        raise KeyboardInterrupt
    assert names(ollama, "tags") == before
    with served_base(ollama, definition, gguf, NAME) as base:
        assert base.chat(HELLO) == first
        assert names(ollama, "tags") == before
    other = Definition(NAME, "Be kind.", definition.template, definition.stops)
    for changed, weights in [(other, gguf), (definition, built.results / "merged.gguf")]:
        with served_base(ollama, changed, weights, NAME) as base:
            base.chat(HELLO)
            assert names(ollama, "tags") != before


def test_evaluation_reuses_the_replies_that_publish_got(built, ollama, monkeypatch):
    monkeypatch.chdir(built.path)
    ask = ollama.ask
    monkeypatch.setattr(
        ollama, "ask", lambda path, **body: pytest.fail() if path == "chat" else ask(path, **body)
    )
    with served(ollama, NAME) as model:
        # Only publish asks the first, and it asks under the staging tag.
        assert [model.chat(case.chat) for case in call_cases()]


def test_the_loss_is_what_transformers_gives(built, ollama, definition, tiny_base):
    import torch
    from transformers import AutoModelForCausalLM

    tokenizer = ChatTokenizer(tiny_base.folder, ChatFormat.load(built.results / "adapter"))
    wanted = loss.positions(tokenizer)[::3]
    with served_base(ollama, definition, built.results / "base.gguf", NAME) as base:
        found = [loss.token_loss(base, position) for position in wanted]
    model = AutoModelForCausalLM.from_pretrained(tiny_base.folder, dtype=torch.float32)
    errors = []
    for position, surprise in zip(wanted, found, strict=True):
        *before, token = tokenizer.plain(position.before + position.token)
        logprobs = model(torch.tensor([before])).logits[0, -1].detach().log_softmax(-1)
        if surprise:
            floor = logprobs.topk(20).values[-1]
            errors.append(surprise.nats + max(logprobs[token], floor).item())
    assert len(errors) >= 5
    assert fmean(map(abs, errors)) < 0.02


def test_recall_of_any_served_model(built, ollama):
    index = Index.of(built.results / "dataset.jsonl")
    questions = [Question("Who is the head of risk?", ("Thorne",))]
    (alone,) = measure_recall(ollama, NAME, questions, index, retrieve=False)
    (helped,) = measure_recall(ollama, NAME, questions, index, retrieve=True)
    assert not alone.retrieved and "Thorne" in helped.retrieved[0]
    with pytest.raises(UserError, match="has no model absent"):
        measure_recall(ollama, "absent", questions, index, retrieve=False)


def test_another_model_under_the_name_is_not_measured(built, ollama, tmp_path):
    marker = tmp_path / "marker"
    marker.write_text(json.dumps(built.read("ollama.created") | {"digest": "0" * 64}))
    config = Config(name=NAME, ollama={"host": ollama.url})
    files = {
        "dataset": "dataset.jsonl",
        "study": "study.jsonl",
        "held_out": "study.questions.jsonl",
        "base": "base.gguf",
        "adapter": "adapter",
        "record": "base.json",
        "index": "index.sqlite",
    }
    inputs = {flag: built.results / name for flag, name in files.items()}
    with pytest.raises(UserError, match="no longer has the tiny-model"):
        evaluate(config, **inputs, marker=marker, output=tmp_path / "eval.json")


def test_a_garbled_call_is_a_wrong_answer_but_a_server_fault_stops():
    def refusing(reason):
        def ask(path, _):
            raise Refusal("server", path, reason)

        return Respondent(ask)

    assert refusing("error parsing tool call: raw='{'").chat(HELLO).calls == []
    assert refusing('{"error":"EOF"}').chat(HELLO).calls == []
    for reason in ("model requires more system memory", '{"error":"Post /completion: EOF"}'):
        with pytest.raises(Refusal):
            refusing(reason).chat(HELLO)


def test_no_torch_is_imported():
    code = "import sys, shelftune.evaluate.run, shelftune.report.__main__; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=os.environ, text=True)
    assert not {"torch", "transformers"} & set(loaded.split())
