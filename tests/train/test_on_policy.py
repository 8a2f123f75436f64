"""The recipe of the larger presets, on a tiny base that thinks."""

import json
import tempfile
from collections import Counter
from itertools import islice, repeat
from random import Random

import numpy as np
import pytest
import torch

from shelftune.compute.device import Device
from shelftune.compute.model import load_model
from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import Conversation, message, tool
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.publish.cases import call_cases
from shelftune.runtime.files import write_jsonl
from shelftune.train import on_policy
from shelftune.train.examples import Encoder, Example, Group, TokenFile
from shelftune.train.fresh import ExchangeGenerator
from shelftune.train.inputs import Inputs
from shelftune.train.on_policy import OnPolicy
from shelftune.train.rehearsal.general import stock_questions
from shelftune.train.rehearsal.requests import tool_group
from shelftune.train.schedule import make_schedule
from shelftune.train.session import train_adapter
from tiny_base import make_base

CPU = Device("cpu", torch.float32)
RECIPE = {"on_policy": True, "tool_kl": True, "question_loss": True, "decoys": 0}


def study_rows(count):
    turns = (
        [message("user", f"Who ran mill {n}?"), message("assistant", "Ida.")] for n in range(count)
    )
    return [{"kind": "question", "messages": messages} for messages in turns]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("smollm3"), "smollm3", greets=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(on_policy, "BLOCK_GROUPS", 2)
    # A random model writes no usable request.
    monkeypatch.setattr(ExchangeGenerator, "lines", lambda _, prompts: ["Say more."] * len(prompts))


@pytest.fixture(scope="module")
def generator(base):
    tokenizer = ChatTokenizer(base.folder, format_for(base))
    return ExchangeGenerator(base, load_model(base, CPU), CPU, tokenizer, 2)


def groups_of(generator, kind, count, kept):
    source = OnPolicy(generator, Train(**RECIPE, max_length=2048), None, kept)
    return list(islice(source.groups(kind, count), count))


@pytest.mark.parametrize("kind", ["general", "tools", "thinking"])
def test_stored_targets_are_the_bases_for_the_trained_prompt(generator, kind, tmp_path):
    groups = groups_of(generator, kind, 2, tmp_path)
    tokenizer = generator.tokenizer
    for group in groups:
        example = group.examples[0]
        prompt = tokenizer.decode(example.ids[~example.trained].tolist())
        assert prompt.endswith(tokenizer.chat.skips[0]) == (kind != "thinking")
        assert all(entry["content"] in prompt for entry in group.system)
        assert all(entry["function"]["name"] in prompt for entry in group.tools)
        with torch.no_grad():
            logits = generator.model(torch.tensor(example.ids[None]).long()).logits[0, :-1]
        top = logits[example.trained[1:]].log_softmax(-1).topk(24)
        assert (example.targets["ids"][:, 0] == top.indices[:, 0].numpy()).all()
        np.testing.assert_allclose(example.targets["logprobs"], top.values, atol=1e-2)
    assert any(group.tools for group in groups) == (kind != "general")


def test_a_finished_answer_is_followed_up_and_a_cut_one_is_not(generator, tmp_path, monkeypatch):
    assert {len(group.examples) for group in groups_of(generator, "general", 2, tmp_path)} == {5}
    real, tokenizer = on_policy.generate, generator.tokenizer

    def finishing(*arguments):
        replies = real(*arguments)
        for reply in replies:
            reply.ids[:] = [tokenizer.plain("Z")[0], tokenizer.end]
        return replies

    monkeypatch.setattr(on_policy, "generate", finishing)
    monkeypatch.setattr(on_policy, "VERSION", 0)
    last = groups_of(generator, "general", 1, tmp_path / "other")[0].examples[5]
    assert "Z<|im_end|>\n<|im_start|>user\n" in tokenizer.decode(last.ids[~last.trained].tolist())


def test_a_longer_run_generates_only_new_or_damaged_blocks(generator, tmp_path, monkeypatch):
    asked, real = [], OnPolicy._generate
    monkeypatch.setattr(OnPolicy, "_generate", lambda *a: asked.append(a[2]) or real(*a))
    first = groups_of(generator, "general", 4, tmp_path / "one")
    (cached,) = (tmp_path / "cache").rglob("general-1.npz")
    cached.write_bytes(cached.read_bytes()[:500])
    second = groups_of(generator, "general", 6, tmp_path / "other")
    assert asked == [[0, 1], [1, 2]]
    for ours, theirs in zip(first[1].examples, second[1].examples, strict=True):
        assert (ours.ids == theirs.ids).all() and (ours.targets == theirs.targets).all()
    assert len({tuple(e.ids) for group in second for e in group.examples}) > 25


def test_tool_requests_are_balanced_on_varied_schemas():
    rng = Random(0)
    groups = [tool_group(stock_questions(rng), rng) for _ in range(300)]
    functions = [entry["function"] for group in groups for entry in group.tools]
    schemas = [p for f in functions for p in f["parameters"]["properties"].values()]
    assert Counter(p["type"] for p in schemas)["object"] > 30
    assert sum("enum" in p for p in schemas) > 30
    assert sum("properties" in p.get("items", {}) for p in schemas) > 10
    assert 0.2 < sum("." in f["name"] for f in functions) / len(functions) < 0.5
    assert 100 < sum(len(group.tools) > 1 for group in groups) < 200
    chats = [question.messages for group in groups for question in group.questions]
    assert sum(chat[-1]["role"] == "tool" for chat in chats) > 200
    assert not any("$a" in chat[0]["content"] for chat in chats)
    tested = {entry["function"]["name"] for case in call_cases() for entry in case.chat.tools}
    assert not tested & {f["name"].replace(".", "_") for f in functions}


@pytest.mark.parametrize("kind", ["smollm3", "mistral"])
def test_question_loss_is_on_the_users_words_and_not_on_the_template(kind, tmp_path):
    base = make_base(tmp_path / "base", kind, greets=False)
    encoder = Encoder(ChatTokenizer(base.folder, format_for(base)), 2048)
    asked = "Who keeps the old mill?"
    turns = [message("user", asked), message("assistant", f"{asked} Ida.")]
    chat = Conversation([message("system", asked), *turns], [tool("ask", asked, {})])
    (plain,) = encoder.chat("study", chat)
    added = encoder.with_questions(plain, turns).trained & ~plain.trained
    assert encoder.tokenizer.decode(plain.ids[added].tolist()).strip(" ?") == asked[:-1]
    assert asked not in encoder.tokenizer.decode(
        plain.ids[added.nonzero()[0][-1] : plain.trained.argmax()].tolist()
    )


def scheduled(generator, rows, **keys):
    """The steps, with a stand-in for the base, and how many groups it was told to expect."""
    expected = {}

    def groups(kind, count):
        expected[kind] = count
        example = Example(kind, np.arange(4, dtype=np.int32), np.arange(4) > 1)
        return repeat(Group([message("system", f"Rehearse {kind}.")], [], [example] * 4))

    with tempfile.TemporaryFile() as file:
        inputs = Inputs(TokenFile(file), [], [], study_rows(rows))
        encoder = Encoder(generator.tokenizer, 512)
        return list(
            make_schedule(inputs, [], encoder, Train(**RECIPE, **keys), groups).steps()
        ), expected


def test_a_group_opens_its_step_and_lends_it_its_system_prompt(generator):
    steps, expected = scheduled(generator, 400, general_rows=32, tool_rows=30, fresh_rehearsal=0)
    assert expected == {"general": 6, "tools": 5, "thinking": 2}
    assert Counter(e.kind for step in steps for e in step)["study"] == 400
    for step in steps[:-1]:
        if kinds := [e.kind for e in step if e.kind in ("general", "tools")]:
            assert len(kinds) % 4 == 0
            assert f"Rehearse {kinds[-1]}." in generator.tokenizer.decode(step[-1].ids.tolist())


def test_rehearsal_grows_with_the_run_but_one_step_prepares_little(generator):
    keys = {"general_rows": 8, "tool_rows": 6, "max_steps": 1, "fresh_rehearsal": 0.3}
    steps, expected = scheduled(generator, 20_000, **keys)
    assert len(steps) <= 2 and set(expected.values()) == {1}
    short, long = (scheduled(generator, n, **keys | {"max_steps": None})[1] for n in (200, 1600))
    assert all(long[kind] > short[kind] for kind in ("general", "tools", "thinking"))


@pytest.mark.parametrize("preset", ["smollm3-3b", "smollm2-1.7b"])
def test_a_resumed_run_ends_with_the_same_bytes(base, tmp_path, monkeypatch, preset):
    """The second preset's rehearsal is scripted, so its targets are recorded again."""
    monkeypatch.setattr("shelftune.train.session.measure_probes", lambda *_: [])
    monkeypatch.setattr("shelftune.train.session.answer_tokens", lambda _: 2)
    monkeypatch.setattr("shelftune.train.whitening.SAMPLE_TOKENS", 1000)
    write_jsonl(tmp_path / "dataset", [{"id": "", "text": "Ida ran every mill."}])
    write_jsonl(tmp_path / "study", study_rows(24))
    keys = {"general_rows": 6, "tool_rows": 6, "rank": 4, "max_length": 2048, "reading_rows": 0}
    keys |= {"device": "cpu", "precision": "float32", "checkpoint_seconds": 0}
    settings = load_config({"preset": preset, "train": keys | {"batch_size": 14}}).train

    def run(name):
        paths = tmp_path / "checkpoints", tmp_path / name
        train_adapter(tmp_path / "dataset", tmp_path / "study", base, settings, *paths)
        return (tmp_path / name / "adapter_model.safetensors").read_bytes()

    whole = run("whole")
    summary = json.loads((tmp_path / "whole/training_summary.json").read_text())
    assert {"study", "general", "tools", "thinking"} <= set(summary["trained_tokens"])
    max((tmp_path / "checkpoints").glob("step-*")).unlink()
    # As on another machine, only what is kept with the checkpoints can be read.
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path / "empty"))
    monkeypatch.delattr(on_policy, "generate")
    assert run("resumed") == whole


@pytest.mark.parametrize(
    "preset",
    ["gpt-oss-20b", "qwen2.5-coder-7b", "qwen3-4b", "qwen3.5-4b", "qwen3.5-9b", "qwen3.5-27b"],
)
def test_every_large_preset_has_the_recipe(preset):
    train = load_config({"preset": preset}).train
    assert (train.optimizer, train.learning_rate, train.decoys) == ("adamw_whitened", 6e-4, 0)
    assert train.on_policy and train.question_loss and train.full_rate_steps
