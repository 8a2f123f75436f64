import pytest

from servers import installed
from shelftune.cli.published import published
from shelftune.config.schema import Config
from shelftune.ollama.placement import OnBox, publishes_on_box
from shelftune.publish.owner import MARKER
from shelftune.runtime.files import write_json


@pytest.mark.parametrize(
    ("ssh", "host", "base", "there"),
    [
        ({"host": "me@Box.invalid"}, "box.invalid", {}, True),
        ({"host": "alias"}, "http://box.invalid:9000", {}, True),
        ({"host": "box.invalid", "ollama": ":11434"}, "localhost:9000", {}, True),
        ({"host": "box.invalid"}, "other.invalid", {}, False),
        ({"host": "box.invalid"}, None, {}, True),
        ({"host": "box.invalid", "ollama": "none"}, None, {}, False),
        ({"host": "box.invalid", "ollama": "none"}, "box.invalid", {}, False),
        ({"host": "box.invalid"}, "box.invalid", {"ollama": "gpt-oss:20b"}, False),
    ],
)
def test_the_box_publishes_if_ollama_is_there(tmp_path, monkeypatch, ssh, host, base, there):
    installed("ssh")
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    (file := tmp_path / "config").write_text("Host alias\n  HostName box.invalid\n")
    config = Config(ssh=ssh | {"config": str(file)}, ollama={"host": host}, base=base)
    assert publishes_on_box(config) == there


@pytest.mark.parametrize(
    ("built_at", "tunnelled"), [("box.invalid", True), ("other.invalid", False)]
)
def test_a_model_published_over_the_lan_is_found_once_that_port_is_closed(
    tmp_path, monkeypatch, built_at, tunnelled
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    (tmp_path / "config.yaml").write_text("ssh: {host: me@box.invalid}")
    write_json(MARKER, {"model": "mine", "host": f"http://{built_at}:11434", "digest": "0"})
    assert isinstance(published()[1], OnBox) == tunnelled
