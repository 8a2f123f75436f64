"""Tests of the plumbing: each family, with random weights, through the workflow into Ollama."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import save_file

from plumbing import CALL, THOUGHT, calls, figures, prepare, served_reply
from rendering import assert_renders_as_training
from sabotage import few_questions
from shelftune.compute.base import fetch_base
from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.export.merge import export_model
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.from_gguf import from_gguf
from shelftune.models.gguf.file import read_gguf
from shelftune.models.source import open_model, record_model
from shelftune.models.to_gguf import ToGguf
from shelftune.publish.__main__ import publish
from shelftune.runtime.files import write_jsonl
from shelftune.train.reference import load_reference
from shelftune.train.session import train_adapter
from tiny_base import KINDS, PUBLISHED_KINDS, make_base, plain_model

# The other KINDS have no template, or a made-up one.
TEMPLATES = {"llama3": "meta-llama-Llama-3.2", "phi3": "microsoft-Phi-3.5"}
TEMPLATES |= {"qwen2": "Qwen-Qwen2.5", "mistral": "Mistral-Large-Instruct-2407"}
BY_SNAKEMAKE = ("gpt-oss", "qwen3.5", "gemma4")
TEXT = "The desk's café sold 12345 puts,\n\n  at  $3.50 (NOT 日本)."


def served_ids(ollama, name, text):
    """Ollama gives back the ids of a prompt and its reply as `context`."""
    body = {"model": name, "prompt": text, "template": "{{ .Prompt }}", "think": False}
    return ollama.ask("generate", **body, options={"num_predict": 1})["context"]


def build_in_this_process(work, monkeypatch):
    """The same stages as the workflow's, without the seconds that each takes to start."""
    monkeypatch.chdir(work.path)
    for name, value in work.environment.items():
        monkeypatch.setenv(name, value)
    config, results = load_config({}), Path("results")
    record, adapter, nothing = results / "base.json", results / "adapter", Path("nothing.jsonl")
    fetch_base(config, record)
    nothing.touch()
    rows = list(map(json.loads, (work.books / "rows.jsonl").read_text().splitlines()))
    write_jsonl(
        dataset := results / "dataset.jsonl", ({"id": str(n)} | r for n, r in enumerate(rows))
    )
    adapter.mkdir()
    train_adapter(dataset, nothing, open_model(record), config.train, Path("steps"), adapter)
    convert_base(record, results / "base.gguf")
    export_model(config, record, results / "base.gguf", adapter, results / "merged.gguf")
    made = (results / name for name in ("Modelfile", "verify.json", "ollama.created"))
    with few_questions():
        publish(config, results / "merged.gguf", results / "base.gguf", adapter, record, *made)


@pytest.mark.slow
def test_what_needs_a_family_is_refused_before_any_work(untrained, tmp_path, monkeypatch):
    keys, advice = {"train": {"method": "full"}}, "Set `train.method: lora`"
    monkeypatch.chdir(tmp_path)
    config = load_config(keys | {"base": {"model": str(untrained("granite-hybrid").folder)}})
    with pytest.raises(UserError, match=advice):
        fetch_base(config, Path("base.json"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS | PUBLISHED_KINDS)
def test_ollama_serves_what_peft_computes(kind, empty, ollama, tmp_path, monkeypatch):
    template = {"published": TEMPLATES[kind]} if kind in TEMPLATES else {}
    base, name = make_base(tmp_path / "base", kind, **template), f"family-{kind}"
    prepare(empty, name, {"model": str(base.folder)})
    if kind in BY_SNAKEMAKE or os.environ.get("EVERY_FAMILY_BY_SNAKEMAKE"):
        empty.run("ollama.created")
    else:
        build_in_this_process(empty, monkeypatch)
    adapter = empty.results / "adapter"
    tokenizer = ChatTokenizer(adapter, ChatFormat.load(adapter))

    model = peft.PeftModel.from_pretrained(plain_model(base), adapter)
    for probe in load_reference(adapter):
        ids = torch.tensor([tokenizer.start + tokenizer.rendered(probe.prompt)])
        top = model(input_ids=ids).logits[0, -1].log_softmax(-1).max().item()
        assert probe.trained[0] == pytest.approx(top, abs=2e-3)
    assert figures(empty)["error_to_base"] > 10 * figures(empty)["error_to_trained"]

    ids = tokenizer.plain(TEXT)
    if kind != "gpt-oss":  # Its parser takes the reply apart. The checks compare its counts.
        assert served_ids(ollama, name, TEXT)[: len(ids) - 1] == ids[:-1]
    assert_renders_as_training(ollama, name, tokenizer.chat)
    reply = served_reply(ollama, name)
    assert calls(reply) == [CALL], reply
    assert reply.get("thinking", "").strip() == (THOUGHT if tokenizer.chat.skips else "")


@pytest.mark.parametrize("kind", KINDS)
def test_a_gguf_unpacks_to_the_model_that_it_came_from(kind, untrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = untrained(kind)
    record_model(tmp_path / "first", base)
    convert_base(tmp_path / "first", tmp_path / "first.gguf")
    back = from_gguf(tmp_path / "first.gguf", "back", lambda _: None)
    assert back.tensors.keys() == base.tensors.keys()
    for name, stored in base.tensors.items():
        assert np.allclose(back.tensors[name].read(), stored.read(), 2e-3, 1e-7), name
    assert format_for(back) == format_for(base)
    ours, theirs = (ChatTokenizer(one.folder, format_for(one)) for one in (back, base))
    assert ours.document(TEXT) == theirs.document(TEXT)

    record_model(tmp_path / "second", back)
    convert_base(tmp_path / "second", tmp_path / "second.gguf")
    first, second = (read_gguf(tmp_path / f"{n}.gguf")[0] for n in ("first", "second"))
    # The tokens that pad the vocabulary come back as ordinary ones, which no merge makes.
    changed = {key for key in first if first[key] != second[key]}
    assert changed == {"general.name", "tokenizer.ggml.token_type"}


def test_fused_experts_convert_as_separate_ones_do(tmp_path, monkeypatch):
    monkeypatch.setattr("shelftune.models.gguf.file.BLOCK_VALUES", 5000)  # Blocks span experts.
    base = make_base(tmp_path / "separate", "qwen3-moe", greets=False, offline=True)
    fused = shutil.copytree(base.folder, tmp_path / "fused")
    save_file(plain_model(base).state_dict(), fused / "model.safetensors")
    wanted = {tensor.name: tensor.values() for tensor in ToGguf(base).tensors()}
    for model in (base, Checkpoint("fused", fused, "")):
        ToGguf(model).write(tmp_path / "model.gguf", {})
        written = read_gguf(tmp_path / "model.gguf")[1]
        assert written.keys() == wanted.keys()
        assert all(np.array_equal(written[name].values(), wanted[name]) for name in wanted)
