import pytest

from servers import installed
from shelftune.config.schema import Config
from shelftune.ollama.placement import publishes_on_box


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
