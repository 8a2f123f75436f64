"""Which folder a model belongs to, and rollbacks, with a real Ollama and models of one tensor."""

import json
import shutil
import socket
import uuid
from contextlib import chdir
from pathlib import Path

import gguf
import numpy as np
import pytest

from servers import own_server
from shelftune.cli.entry import main
from shelftune.cli.published import published
from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama import address
from shelftune.ollama.client import Client
from shelftune.publish.definition import Definition
from shelftune.publish.owner import MARKER, claim_folder, this_folder, write_marker
from shelftune.publish.release import release, staged, tag_of
from shelftune.runtime.files import digest, write_json
from shelftune.workflow.served import check_ollama, generation

TAKEN = r"belongs to another working folder.*`ollama\.overwrite: true`"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    writer = gguf.GGUFWriter(path := tmp_path_factory.mktemp("weights") / "m.gguf", "llama")
    writer.add_tensor("token_embd.weight", np.zeros((4, 8), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class Folder:
    def __init__(self, path, name, ollama, weights):
        self.path, self.name, self.ollama, self.weights = path, name, ollama, weights
        path.mkdir()
        (path / "config.yaml").write_text(f"name: {name}")

    def publish(self, system, with_id=True):
        """What the publish stage does around its checks. Earlier releases wrote no id."""
        with chdir(self.path):
            if with_id:
                self.check()
            folder = claim_folder().folder if with_id else None
            definition = Definition(self.name, system, "{{ .Prompt }}", [], folder=folder)
            with staged(self.ollama, definition, self.weights) as staging:
                made = release(self.ollama, staging, self.name) | {"host": None, "generation": 0}
            (write_marker if with_id else write_json)(MARKER, made)
            return made

    def check(self, **ollama):
        with chdir(self.path):
            check_ollama(Config(name=self.name, ollama=ollama))

    def rollback(self):
        with chdir(self.path):
            return main(["rollback"])

    def served(self, tag=""):
        return self.ollama.show(self.name + tag)["system"]


@pytest.fixture
def folders(tmp_path, ollama, weights, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama.url)
    name = f"shelf-{uuid.uuid4().hex[:8]}"
    return [Folder(tmp_path / path, name, ollama, weights) for path in ("first", "second")]


def test_another_folder_replaces_a_model_only_when_told_to(folders):
    first, second = folders
    for system in ("One.", "Two."):
        first.publish(system)
    with pytest.raises(UserError, match=TAKEN):
        second.publish("Three.")
    assert second.rollback() == 1 and first.served() == "Two."
    second.check(overwrite=True)


@pytest.mark.parametrize("lost", [None, ".shelftune", "results"])
def test_the_id_survives_a_move_and_the_loss_of_one_copy(folders, lost):
    first, _ = folders
    first.publish("One.")
    first.path = first.path.rename(first.path.with_name("moved"))
    if lost:
        shutil.rmtree(first.path / lost)
    first.publish("Two.")
    assert first.served() == "Two."


@pytest.mark.parametrize("left_out", ["nothing", ".shelftune"])
def test_a_copy_is_another_folder(folders, left_out):
    first, second = folders
    first.publish("One.")
    ignore = shutil.ignore_patterns(left_out)
    shutil.copytree(first.path, second.path, dirs_exist_ok=True, ignore=ignore)
    for _ in range(2):
        with pytest.raises(UserError, match=TAKEN):
            second.check()
        with chdir(second.path):
            claim_folder()
    first.publish("Two.")


def test_an_earlier_releases_model_stays_with_the_marker_that_names_it(folders):
    first, second = folders
    second.publish("One.", with_id=False)
    first.publish("Two.", with_id=False)
    with pytest.raises(UserError, match=TAKEN):
        second.check()
    with chdir(first.path):
        assert claim_folder().folder == digest(socket.gethostname(), str(first.path))
        MARKER.unlink()  # As Snakemake does before the rule runs.
    first.publish("Two.")
    assert first.served(":shelftune-previous") == "One."
    assert first.rollback() == 0 and first.served() == "One."
    first.publish("Three.")


def test_a_taken_name_is_found_while_ollama_is_not_running(
    tmp_path, weights, monkeypatch, closed_url
):
    with own_server(tmp_path) as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        Folder(tmp_path / "first", Config().name, Client(url), weights).publish("One.")
    monkeypatch.delenv("OLLAMA_HOST")
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr(address, "LOCAL_URL", closed_url)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=TAKEN):
        check_ollama(Config())
    assert main(["init", "new", "--preset", "small"]) == 0
    monkeypatch.chdir("new")
    assert load_config({}).name == f"{Config().name}-2"


def test_a_rollback_lasts_until_there_is_a_new_model(folders, capsys):
    first, _ = folders
    first.publish("One.")
    rejected = first.publish("Two.")["digest"]
    assert first.rollback() == 0 and "rollback` again" in capsys.readouterr().err
    with chdir(first.path):
        assert generation(Config()) == 0 and this_folder().rolled_back
    assert first.publish("Two.")["rolled_back"] and first.served() == "One."
    assert tag_of(first.ollama, first.name, rejected) == f"{first.name}:shelftune-rolled-back"

    assert not first.publish("Three.")["rolled_back"] and first.served() == "Three."
    assert first.served(":shelftune-previous") == "One."
    assert not tag_of(first.ollama, first.name, rejected)


def test_a_second_rollback_undoes_the_first(folders):
    first, _ = folders
    first.publish("One.")
    first.publish("Two.")
    for system, previous in (("One.", "Two."), ("Two.", "One."), ("One.", "Two.")):
        first.rollback()
        assert (first.served(), first.served(":shelftune-previous")) == (system, previous)
        record = json.loads((first.path / ".shelftune/folder.json").read_text())
        assert record["rolled_back"] == (system == "One.")


def test_a_model_on_this_machine_is_not_left_behind_for_the_box(folders, monkeypatch):
    first, _ = folders
    first.publish("One.")
    monkeypatch.delenv("OLLAMA_HOST")
    monkeypatch.setattr(address, "LOCAL_URL", first.ollama.url)
    monkeypatch.chdir(first.path)
    Path("config.yaml").write_text(f"name: {first.name}\nssh: {{host: box.invalid}}")
    with pytest.raises(UserError, match=r"`ssh\.ollama: none` to keep publishing here"):
        check_ollama(load_config({}))
    assert published() == (first.name, None)
    check_ollama(load_config({"ssh": {"ollama": "none"}}))


def test_a_dry_run_writes_no_id(empty):
    empty.run("-n", "dataset.jsonl")
    assert not (empty.path / ".shelftune/folder.json").exists()
