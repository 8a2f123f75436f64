"""The search models, checked against transformers."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
import torch
import transformers

from shelftune.compute.encoders import MEAN_POOLED, MEAN_POOLED_FILES, SentenceEncoder
from shelftune.config.model import Search
from shelftune.errors import UserError
from shelftune.runtime.files import digest
from shelftune.search import models
from shelftune.search.models import Reranker, SearchEncoder
from shelftune.select.topic.embeddings import Embedder

TEXT = "The Skerrow lighthouse was first lit in 1887."
LONG = f"{TEXT * 40} {'Puffins nest in burrows. ' * 40}"


def states(folder, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
    with torch.inference_mode():
        return transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0].numpy()


def same_direction(vector, other):
    return np.allclose(vector, other / np.linalg.norm(other), atol=2e-4)


@pytest.fixture
def first_token_model(tmp_path):
    """The default model's weights, set up to pool the first token and to use prompts."""
    folder, default = tmp_path / "model", SentenceEncoder(MEAN_POOLED).fetch()
    (folder / "1_Pooling").mkdir(parents=True)
    for name in MEAN_POOLED_FILES:
        shutil.copyfile(default / name, folder / name)
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    files = {
        "modules.json": modules,
        "1_Pooling/config.json": pooling | {"word_embedding_dimension": 384},
        "config_sentence_transformers.json": {"prompts": {"query": "q: ", "document": "d: "}},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def test_a_model_gets_its_own_pooling_and_prompts(first_token_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stale = tmp_path / ".shelftune/embeddings" / f"{digest(str(first_token_model), 256)}.sqlite"
    stale.parent.mkdir(parents=True)
    with closing(sqlite3.connect(stale)) as cache, cache:
        cache.execute("CREATE TABLE vectors (text PRIMARY KEY, vector)")
        cache.execute("INSERT INTO vectors VALUES (?, ?)", [digest(TEXT), bytes(768)])
    embedder = Embedder(str(first_token_model))
    for is_query, prompt in ((False, "d: "), (True, "q: ")):
        (vector,) = embedder.embed([TEXT], is_query)
        expected = states(first_token_model, prompt + TEXT)[0]
        assert same_direction(vector, expected)
        (searched,) = SearchEncoder(str(first_token_model)).vectors([TEXT], is_query)
        assert searched @ vector > 0.999


def test_the_default_models_give_the_usual_numbers_without_a_network(monkeypatch):
    encoder, reranker = SentenceEncoder(MEAN_POOLED), Reranker(Search().reranker)
    folder, pairs = reranker.fetch(), [("When was it lit?", text) for text in (LONG, TEXT)]
    mean = states(encoder.fetch(), LONG).mean(axis=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(pairs, padding=True, truncation=True, max_length=512, return_tensors="pt")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    logits = classifier(**tokens).logits[:, 0].tolist()
    lookups = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given: lookups.append(given) or [])
    assert same_direction(encoder.vector(LONG), mean)
    assert reranker.scores(pairs[0][0], [LONG, TEXT]) == pytest.approx(logits, abs=0.2)
    assert reranker.scores("Anything?", []) == [] == lookups


def test_an_embedding_model_is_refused_as_the_reranker():
    with pytest.raises(UserError, match=r"search\.reranker.*one score"):
        Reranker(MEAN_POOLED).scores("When?", [TEXT])


def test_the_traced_embedding_model_agrees_with_the_library_at_any_length():
    encoder, texts = SearchEncoder(Search().embedding_model), ["Ebbe", TEXT * 25, TEXT, "灯台"]
    expected = encoder.load().encode(texts)
    assert (np.sum(encoder.vectors(texts) * expected, axis=1) > 0.998).all()


def test_a_traced_model_gives_the_exact_numbers_in_float32_and_is_remade_if_damaged(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path))
    monkeypatch.setattr(models, "has_bfloat16", lambda kind: False)
    name, texts = Search().reranker, [LONG, TEXT, "No."]
    pairs = [("When?", text) for text in texts]
    expected = Reranker(name).load().predict(pairs, activation_fn=lambda logit: logit).tolist()
    assert Reranker(name).scores("When?", texts) == pytest.approx(expected, abs=1e-4)
    (graph,) = tmp_path.rglob("model.pt")
    graph.write_bytes(graph.read_bytes()[:1000])
    Reranker(name).prepare()
    monkeypatch.setattr(Reranker, "load", None)
    assert Reranker(name).scores("When?", texts) == pytest.approx(expected, abs=1e-4)


def test_books_are_embedded_on_a_gpu_until_it_is_full(monkeypatch, capsys):
    on = {device: mock.Mock(max_seq_length=8192) for device in ("cuda", "cpu")}
    on["cuda"].encode_document.side_effect = [np.array([[2.0, 0]]), torch.OutOfMemoryError("full")]
    on["cpu"].encode_document.return_value = np.array([[0, 2.0]])
    monkeypatch.setattr(models, "choose_kind", {"auto": "rocm", "cpu": "cpu"}.get)
    monkeypatch.setattr(models, "has_bfloat16", lambda kind: True)
    monkeypatch.setattr(SearchEncoder, "load", lambda _, device="cpu", dtype="": on[device])
    assert SearchEncoder("some/model").vectors([TEXT]).tolist() == [[0, 1]]
    encoder = SearchEncoder("some/model", use_gpu=True)
    assert [encoder.vectors([TEXT]).tolist() for _ in range(3)] == [[[1, 0]], [[0, 1]], [[0, 1]]]
    assert capsys.readouterr().err.count("the GPU failed: full") == 1
