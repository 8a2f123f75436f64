"""Records that are stored under their fields' names. A key may be added, but never renamed."""

import json

from shelftune.extract.manifest import read_documents, write_documents
from shelftune.models.chat.format import ChatFormat
from shelftune.runtime.files import read_json, write_json, write_jsonl
from shelftune.select.passage import Selection, read_passages
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.reference import load_reference, save_reference


def test_a_chat_format(tmp_path):
    stored = {"jinja": "j", "go": "g", "ends": ["e"], "stops": ["s"], "skips": ["k"]}
    write_json(tmp_path / "chat_format.json", stored)
    ChatFormat.load(tmp_path).save(tmp_path / "again")
    assert read_json(tmp_path / "again/chat_format.json").items() >= stored.items()


def test_a_probe(tmp_path):
    stored = {"prompt": "p", "token_count": 1, "tokens": ["t"], "trained": [-1.0], "base": [-2.0]}
    write_json(tmp_path / "reference.json", {"probes": [stored]})
    save_reference(tmp_path / "again", load_reference(tmp_path))
    assert read_json(tmp_path / "again/reference.json")["probes"][0].items() >= stored.items()


def test_a_batch_plan():
    stored = {"pass_tokens": 512, "lanes": 2, "recompute": True}
    assert BatchPlan(512, 2, True).as_json().items() >= stored.items()


def test_a_document(tmp_path):
    stored = {"path": "a.txt", "status": "kept", "id": "i", "duplicate_of": "b.txt", "reason": "r"}
    stored |= {"title": "A", "kind": "book", "format": "text", "chars": 9, "notes": ["n"]}
    stored |= {"text": "text/a.txt", "book": "text/a.json"}
    write_json(manifest := tmp_path / "manifest.json", {"documents": [stored]})
    write_documents(manifest, read_documents(manifest))
    assert read_json(manifest)["documents"][0].items() >= stored.items()


def test_a_passage_and_its_books_entry(tmp_path):
    entry = {"path": "a.txt", "id": "i", "title": "A", "paged": True, "text": None, "kept": {}}
    entry |= {"passages": "a.jsonl", "dropped": {}, "kept_chars": 0, "best_score": None}
    stored = {"id": "p", "book": "a.txt", "paragraphs": ["t"], "chapter": ["c"], "page": 1}
    stored |= {"line": 2, "kind": "code", "matter": "index", "starts_chapter": True, "score": 0.5}
    stored |= {"decision": "drop", "reason": "r", "automatic": "keep", "curation_line": 3}
    stored |= {"row": {"text": "t"}}
    write_jsonl(tmp_path / "a.jsonl", [stored])
    (passage,) = read_passages(tmp_path / "manifest.json", Selection(**entry))
    assert json.loads(json.dumps(passage.as_json())).items() >= stored.items()
