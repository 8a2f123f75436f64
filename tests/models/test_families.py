"""Tests of the plumbing: each family, with random weights, through the workflow into Ollama."""

import numpy as np
import peft
import pytest
import torch

from plumbing import CALL, THOUGHT, calls, figures, prepare, served_reply
from rendering import assert_renders_as_training
from shelftune.chat.catalogue import compose, format_for
from shelftune.chat.format import ChatFormat
from shelftune.chat.tokens import ChatTokenizer
from shelftune.export.base_gguf import convert_base
from shelftune.gguf.file import read_gguf
from shelftune.models.from_gguf import from_gguf
from shelftune.models.source import record_model
from shelftune.train.reference import load_reference
from tiny_base import KINDS, make_base, plain_model

FORMATS = {"smollm": "chatml", "tinyllama": "zephyr", "qwen2": "qwen", "phi3-long": "phi3"}
FORMATS |= {"gpt-oss": "harmony"}
TEXT = "The desk's café sold 12345 puts,\n\n  at  $3.50 (NOT 日本)."


def served_ids(ollama, name, text):
    """Ollama gives back the ids of a prompt and its reply as `context`."""
    body = {"model": name, "prompt": text, "template": "{{ .Prompt }}", "think": False}
    return ollama.ask("generate", **body, options={"num_predict": 1})["context"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_ollama_serves_what_peft_computes(kind, empty, ollama, tmp_path):
    base, name = make_base(tmp_path / "base", kind), f"family-{kind}"
    assert format_for(base) == compose(FORMATS.get(kind, kind))
    prepare(empty, name, {"model": str(base.folder)}).run("ollama.created")
    adapter = empty.results / "adapter"
    tokenizer = ChatTokenizer(adapter, ChatFormat.load(adapter))

    model = peft.PeftModel.from_pretrained(plain_model(base), adapter)
    for probe in load_reference(adapter):
        ids = torch.tensor([tokenizer.start + tokenizer.rendered(probe.prompt)])
        top = model(ids).logits[0, -1].log_softmax(-1).max().item()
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
def test_a_gguf_unpacks_to_the_model_that_it_came_from(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = make_base(tmp_path / "base", kind, greets=False)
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
