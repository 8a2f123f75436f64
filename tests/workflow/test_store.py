"""The names of stored runs, and the lists of files that go into them."""

from dataclasses import replace

import pytest

from shelftune.chat.catalogue import compose
from shelftune.config.model import Train
from shelftune.digests import PACKAGE
from shelftune.study import recipe
from shelftune.train import store


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_data_file_of_study_and_training_is_in_a_fingerprint():
    folders = [PACKAGE / name for name in ("study", "rehearsal", "train")]
    files = {path for folder in folders for path in folder.rglob("*.*")}
    data = {str(path.relative_to(PACKAGE)) for path in files if ".py" not in path.suffix}
    counted = {*recipe.study_data(by_passage=True), *store.DATA_FILES}
    assert data - {"train/first_release.yaml"} <= counted


def test_a_chat_format_names_the_run_by_what_training_reads():
    def folder(chat):
        return store.find_run([], "base", Train(), chat).folder

    chat = compose("llama3")
    same = replace(chat, jinja=f"{{# Why. -#}}\n{chat.jinja}", go="", stops=[])
    others = [
        replace(chat, jinja=f" {chat.jinja}"),
        replace(chat, ends=["<x>"]),
        compose("harmony"),
    ]
    assert folder(same) == folder(chat)
    assert len({folder(chat), *map(folder, others)}) == 4


def test_a_stored_adapter_that_lost_a_file_is_not_finished(tmp_path):
    run = store.StoredRun(tmp_path / "run")
    with run.storing() as adapter:
        adapter.mkdir()
        for name in ("adapter_model.safetensors", "tokenizer.json"):
            (adapter / name).write_text("whole")
    assert run.is_finished()
    (run.adapter / "tokenizer.json").write_text("cut")
    assert not run.is_finished()
    (run.adapter / "tokenizer.json").unlink()
    assert not run.is_finished()
