"""The search models, checked against transformers."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers

from shelftune.compute.encoders import MEAN_POOLED, MEAN_POOLED_FILES, Reranker, SentenceEncoder
from shelftune.config.model import Search
from shelftune.errors import UserError
from shelftune.runtime.files import digest
from shelftune.search.index import INDEX, SearchIndex
from shelftune.search.indexing import choose_embedding_model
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
        assert same_direction(vector, states(first_token_model, prompt + TEXT)[0])


def test_the_default_models_give_the_usual_numbers_without_a_network(monkeypatch):
    encoder, reranker = SentenceEncoder(MEAN_POOLED), Reranker(Search().reranker)
    folder, pairs = reranker.fetch(), [("When was it lit?", text) for text in (LONG, TEXT)]
    mean = states(encoder.fetch(), LONG).mean(axis=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(pairs, padding=True, truncation=True, max_length=384, return_tensors="pt")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    logits = classifier(**tokens).logits[:, 0].tolist()
    lookups = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given: lookups.append(given) or [])
    assert same_direction(encoder.vector(LONG), mean)
    assert reranker.scores(pairs[0][0], [LONG, TEXT]) == pytest.approx(logits, abs=1e-4)
    assert reranker.scores("Anything?", []) == [] == lookups


def test_an_embedding_model_is_refused_as_the_reranker():
    with pytest.raises(UserError, match=r"search\.reranker.*one score"):
        Reranker(MEAN_POOLED).scores("When?", [TEXT])


@pytest.mark.parametrize(("model", "usable"), [(MEAN_POOLED, True), ("some/other-model", False)])
def test_mean_pooled_vectors_are_kept_only_for_the_default_model(shelf, model, usable):
    shelf.index()
    with closing(sqlite3.connect(INDEX)) as database:
        database.execute("DELETE FROM about")
        database.execute("INSERT INTO about VALUES ('embedding_model', ?)", [model])
        database.execute("INSERT INTO vectors SELECT key, x'7f' FROM chunks")
        database.commit()
        assert SearchIndex(INDEX).embedding_model == (model if usable else None)
        assert (choose_embedding_model(database, model) == 0) == usable
