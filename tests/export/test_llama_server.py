"""llama-server renders the Jinja template in merged.gguf, and not the Go template."""

import httpx
import pytest

from servers import free_port, running, wait_until
from shelftune.export.base_gguf import convert_base
from shelftune.export.chat_keys import trained_chat_keys
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.source import record_model
from shelftune.runtime.programs import program
from tiny_base import make_base

CHAT = [
    message("system", "Be brief."),
    message("user", "Hi"),
    message("assistant", "Hello."),
    message("user", "And now?"),
]


def rendered(url):
    asked = {"messages": CHAT, "chat_template_kwargs": {"enable_thinking": True}}
    try:
        return httpx.post(f"{url}/apply-template", json=asked).json().get("prompt")
    except httpx.TransportError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["smollm", "qwen3-moe", "gpt-oss"])
def test_it_keeps_a_system_message_where_training_has_it(kind, tmp_path):
    base = make_base(tmp_path / "base", kind, greets=False)
    chat = format_for(base)
    record_model(tmp_path / "record", base)
    convert_base(tmp_path / "record", tmp_path / "base.gguf")
    chat.save(base.folder)
    template = tmp_path / "template.jinja"
    template.write_text(trained_chat_keys(base.folder)["tokenizer.chat_template"])
    port = str(free_port())
    model = ["-m", tmp_path / "base.gguf", "--chat-template-file", template, "-c", "256", "-t", "1"]
    command = [program("llama-server", "llama.cpp"), *model, "--host", "127.0.0.1", "--port", port]
    with running(command, tmp_path / "log"):
        assert wait_until(lambda: rendered(f"http://127.0.0.1:{port}")) == chat.render(CHAT)
