"""`chat` and `serve` do not answer from a model that another folder published under our name."""

from unittest.mock import AsyncMock

import pytest

from serve.harness import MODEL
from shelftune.cli.entry import main
from shelftune.publish.definition import Definition
from shelftune.publish.owner import claim_folder
from shelftune.search.ranking import Library
from shelftune.search.scope import Scope
from shelftune.serve.errors import HttpError
from shelftune.serve.listener import Listener
from shelftune.serve.upstream import Upstream

NAME = "shared-name"


@pytest.fixture
def publish(indexed, relay, ollama, tmp_path, monkeypatch):
    """Call it to publish NAME as the folder with the given id would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_HOST", ollama.url)
    (tmp_path / "config.yaml").write_text(f"name: {NAME}\n")
    (tmp_path / "results").symlink_to(indexed / "results")

    def create(folder):
        definition = Definition(NAME, "Be brief.", "{{ .Prompt }}", [], folder=folder)
        texts = {"system": definition.system, "template": definition.template}
        ollama.create(NAME, license=definition.notice, **texts, **{"from": MODEL})

    yield create
    ollama.delete(NAME)


@pytest.mark.parametrize("command", [["chat", "--no-search", "Why?"], ["serve", "--port", "0"]])
def test_the_commands_stop_unless_the_model_is_named(publish, command, monkeypatch, capsys):
    monkeypatch.delenv("SHELFTUNE_API_KEY", raising=False)
    monkeypatch.setattr(Library, "look_up", lambda *_: Scope())
    monkeypatch.setattr(Listener, "run", lambda *_: None)
    monkeypatch.setattr("shelftune.cli.chat._answer", AsyncMock(return_value=""))
    publish("another")
    assert main(command) == 1
    assert f"{NAME} was published by another working folder" in capsys.readouterr().err
    assert main([*command, "--model", NAME]) == 0
    publish(claim_folder().folder)
    assert main(command) == 0


def test_a_running_server_notices_that_its_model_was_replaced(publish, ollama):
    upstream = Upstream(ollama, NAME)
    publish(claim_folder().folder)
    assert upstream.model(NAME).name == f"{NAME}:latest"
    publish("another")
    with pytest.raises(HttpError, match="another working folder"):
        upstream.model(f"{NAME.upper()}:latest")
