"""A chat format: a Jinja template and a Go template that render the same text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from shelftune.models.chat.gemma4 import render_gemma4
from shelftune.models.chat.jinja import render_template
from shelftune.models.chat.messages import Message, Tool, served_messages
from shelftune.runtime.files import read_json, write_json, write_text

FILE = "chat_format.json"


@dataclass(frozen=True)
class ChatFormat:
    """The field names are the keys of an adapter's chat_format.json."""

    jinja: str
    """The template that training renders, and that the GGUF carries."""
    go: str
    """The template that Ollama renders."""
    ends: list[str]
    """The tokens that end an answer. The first ends one without a tool call."""
    stops: list[str]
    skips: list[str]
    """Openings of an answer that make a model skip its thinking. The first is for plain text."""
    parser: str | None = None
    """A parser built into Ollama, for tool calls that its generic parser would miss."""
    renderer: str | None = None
    """A renderer built into Ollama that replaces `go`. Then `jinja` is the base's own template."""

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        prompt: bool = True,
        think: bool = True,
    ) -> str:
        """The conversation as text. With `prompt`, it ends where the assistant starts to speak.

        `think` is Ollama's switch, which is on unless a client turns it off.
        """
        if self.renderer:
            return render_gemma4(self.jinja, messages, tools, prompt=prompt, think=think)
        return render_template(self.jinja, served_messages(messages), tools, prompt, think)

    def save(self, adapter: Path) -> None:
        """An adapter keeps its format, so that a later release serves it as it was trained."""
        write_text(adapter / "chat_template.jinja", self.jinja)
        write_json(adapter / FILE, asdict(self))

    @classmethod
    def load(cls, adapter: Path) -> "ChatFormat":
        return cls(**read_json(adapter / FILE))
