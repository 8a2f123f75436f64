"""What Ollama needs beside the weights, as an API request and as a Modelfile."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shelftune.config.schema import Config
from shelftune.models.chat.format import ChatFormat
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.record import Inherited
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import Reply
from shelftune.ollama.modelfile import SAMPLING_KEYS, go_template
from shelftune.runtime.files import digest

TRIPLE_QUOTE = '"""'
# Ollama 0.24's default penalty of 1.1 works against copying a name or number into a tool call.
SAMPLING = {"temperature": 0.3, "repeat_penalty": 1.0}
MODEL_CARD_SAMPLING: dict[str, dict[str, float]] = {
    "gpt_oss": {"temperature": 1.0, "top_p": 1.0},
    "qwen3_5_text": {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "presence_penalty": 1.5},
}
"""For bases whose generation_config.json has no sampling. Qwen's are those for thinking off."""


def makers_sampling(base: Checkpoint) -> dict[str, float]:
    """The sampling settings that the base's makers recommend, under Ollama's names."""
    published = base.settings("generation_config.json")
    published["repeat_penalty"] = published.get("repetition_penalty")
    found = {key: published[key] for key in SAMPLING_KEYS if published.get(key) is not None}
    return found or MODEL_CARD_SAMPLING.get(base.config.get("model_type", ""), {})


def _stamp(name: str, system: str, template: str) -> str:
    # A Modelfile cannot hold every character, so only letters and digits count.
    letters = ["".join(filter(str.isalnum, text)) for text in (system, template)]
    return f"shelftune stamp {digest(with_tag(name).lower(), letters)}"


def has_stamp(name: str, shown: Reply) -> bool:
    """Whether shelftune made the model. A renamed or edited copy counts as the user's own."""
    stamp = _stamp(name, shown.get("system", ""), go_template(shown))
    return stamp in shown.get("license", "")


def folder_of(shown: Reply) -> str | None:
    """The id of the working folder that published the model."""
    found = re.search(r"shelftune folder (\w+)", shown.get("license", ""))
    return found[1] if found else None


@dataclass(frozen=True)
class Definition:
    name: str
    system: str
    template: str
    stops: list[str]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    built_ins: Mapping[str, str] = field(default_factory=dict)
    """The renderer and the parser, which take a template's place in some of Ollama's models."""
    folder: str | None = None

    @classmethod
    def of(
        cls,
        config: Config,
        chat: ChatFormat,
        inherited: Inherited,
        folder: str | None = None,
        base: Checkpoint | None = None,
    ) -> "Definition":
        sampling = SAMPLING | (makers_sampling(base) if base else {})
        parameters: dict[str, Any] = sampling | inherited.parameters | config.ollama.parameters
        stops = parameters.pop("stop", chat.stops)
        named = {"renderer": inherited.renderer, "parser": inherited.parser}
        if not inherited.template:
            named = {"renderer": chat.renderer, "parser": chat.parser}
        built_ins = {key: name for key, name in named.items() if name}
        template = inherited.template or chat.go
        return cls(config.name, config.system, template, stops, parameters, built_ins, folder)

    @property
    def notice(self) -> str:
        return (
            "Fine-tuned with shelftune. The base model's licence and the rights in the books apply."
            f"\n{_stamp(self.name, self.system, self.template)}"
        ) + (f"\nshelftune folder {self.folder}" if self.folder else "")

    def request(self, blob: str) -> dict[str, Any]:
        return {
            "files": {"merged.gguf": blob},
            "template": self.template,
            "system": self.system,
            "license": self.notice,
            "parameters": {"stop": self.stops, **self.parameters},
            **self.built_ins,
        }

    def modelfile(self, gguf: str) -> str:
        """A Modelfile has no escapes, so three double quotes in a text become single ones."""
        texts = {"TEMPLATE": self.template, "SYSTEM": self.system, "LICENSE": self.notice}
        lines = [f"# ollama create {self.name} -f Modelfile", f"FROM ./{gguf}"]
        for command, text in texts.items():
            if text:
                safe = text.replace(TRIPLE_QUOTE, "'''")
                lines.append(f"{command} {TRIPLE_QUOTE}{safe}{TRIPLE_QUOTE}")
        lines += [f"{key.upper()} {name}" for key, name in self.built_ins.items()]
        lines += [f'PARAMETER stop "{stop}"' for stop in self.stops]
        lines += [f"PARAMETER {key} {value}" for key, value in self.parameters.items()]
        return "\n".join(lines) + "\n"
