"""The names of stored runs, and what is kept beside them."""

from types import SimpleNamespace

import pytest

from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.migrations.adapters import describe_finished_adapters
from shelftune.runtime.digests import PACKAGE
from shelftune.runtime.files import write_json, write_text
from shelftune.train import store

CHAT = SimpleNamespace(jinja="{{ messages }}", go="{{ .Prompt }}", ends=["</s>"], skips=[])
SAMPLE_ROWS = [
    "5d4c2442111aefc52c423172fc116087cdd6ae790220a6003ea28cb1884dfdd6",
    "54ecd87d7ecb4ca31028dd6518c56f4d331edafedf2834a457bcb7b6d6d5aef4",
]
SAMPLE_BASE, SAMPLE_FORMAT = "12fd25f77366fa6b3b4b768ec3050bf629380bac", "d74c69ecfab462d8"
STORED_NAMES = {
    "small": "1f9cd42b00eac0ad",
    "smollm2-1.7b": "d23cf83ec19dee71",
    "tinyllama-full": "97b7c11544449624",
}
"""The names that 3ae4cbc's own code gives the smaller presets' settings, with those digests."""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_data_file_of_training_is_part_of_a_runs_name():
    files = {path for path in (PACKAGE / "train").rglob("*.*") if ".py" not in path.suffix}
    files.remove(PACKAGE / "train/held_out_calls.yaml")  # Only a trial reads it, and stores no run.
    assert files and files <= {path for path, _ in store.DATA_FILES.values()}


@pytest.mark.parametrize(("preset", "name"), STORED_NAMES.items())
def test_each_preset_finds_the_run_that_3ae4cbc_stored(preset, name, monkeypatch):
    """This fails if a preset's settings or a data file change, or a new key lacks a NEUTRAL row."""
    monkeypatch.setattr(store, "file_digest", str)
    monkeypatch.setattr(store, "trained_format", str)
    if preset != "small":  # A capable model's reading rows are new, so it trains again.
        for label in ("search/passages.yaml", "train/reading_passages.yaml"):
            monkeypatch.delitem(store.DATA_FILES, label)
    settings = load_config({"preset": preset}).train
    assert store.find_run(SAMPLE_ROWS, SAMPLE_BASE, settings, SAMPLE_FORMAT).folder.name == name


def test_a_changed_default_renames_only_the_runs_that_it_changes():
    class Later(Train):
        decoys: float = 2.0

    def folder(settings):
        return store.find_run([], "base", settings, CHAT).folder

    assert folder(Later(decoys=1)) == folder(Train()) != folder(Later())


def test_a_run_is_listed_with_its_settings_before_it_is_finished():
    store.find_run([], "base", Train(rank=3), CHAT).save_recipe()
    (run,) = store.stored_runs()
    assert run.recipe["settings"] == Train(rank=3).hyperparameters()
    assert not run.is_finished()


def test_an_adapter_of_an_earlier_release_is_described_and_left_whole():
    finished, unfinished = (store.StoredRun(store.RUNS / name, {}) for name in "ab")
    summary = {"base": {"model": "some/base", "identity": "f00"}, "settings": {"rank": 8}}
    write_json(finished.adapter / "training_summary.json", summary)
    write_text(weights := finished.adapter / "adapter_model.safetensors", "whole")
    write_text(checkpoint := unfinished.checkpoints / "step-000000001.pt", "kept")
    describe_finished_adapters(Config())
    finished, unfinished = store.stored_runs()
    assert (finished.recipe["base"], finished.recipe["settings"]["rank"]) == ("f00", 8)
    assert finished.is_finished() and not unfinished.is_finished()
    assert (weights.read_text(), checkpoint.read_text()) == ("whole", "kept")
    weights.write_text("cut")
    assert not finished.is_finished()


def test_a_chat_format_names_the_run_by_what_training_reads():
    def folder(**changes):
        return store.find_run([], "base", Train(), SimpleNamespace(**vars(CHAT) | changes)).folder

    assert folder(jinja=f"{{# Why. -#}}\n{CHAT.jinja}", go="") == folder()
    others = [folder(jinja=f" {CHAT.jinja}"), folder(ends=["<x>"]), folder(skips=["<x>"])]
    assert len({folder(), *others}) == 4


def test_a_stored_adapter_that_lost_a_file_is_not_finished(tmp_path):
    run = store.StoredRun(tmp_path / "run", {})
    with run.storing() as adapter:
        adapter.mkdir()
        for name in ("adapter_model.safetensors", "tokenizer.json"):
            (adapter / name).write_text("whole")
    assert run.is_finished()
    (run.adapter / "tokenizer.json").write_text("cut")
    assert not run.is_finished()
    (run.adapter / "tokenizer.json").unlink()
    assert not run.is_finished()
