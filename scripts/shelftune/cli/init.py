"""`shelftune init`: a new working folder."""

import json
import re
import shlex
import unicodedata
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import psutil

from shelftune.compute.hardware.size import gib
from shelftune.compute.hardware.suggestion import best_preset, largest_gpu_bytes
from shelftune.config.layers import read_preset
from shelftune.config.schema import DEFAULT_LIBRARY, Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.ollama.server import served_digest
from shelftune.runtime.files import write_text
from shelftune.runtime.invocation import program
from shelftune.runtime.progress import say
from shelftune.workflow.recall import DOUBLING, SMALLER_BASE

SCHEMA = "config.schema.json"


def _for_topic(text: str, topic: str) -> str:
    """The name and the system prompt follow the topic."""
    plain = unicodedata.normalize("NFKD", topic).lower().encode("ascii", "ignore").decode()
    name = "-".join(["trained", *re.findall(r"[a-z0-9]{4,20}", plain)[:2], "model"])
    system = (
        f"You are a careful assistant on this subject: {topic}. "
        "Answer from what you have studied, and say so when you are unsure."
    )
    topic, system = (json.dumps(value, ensure_ascii=False) for value in (topic, system))
    lines = {
        "name": name,
        "topic": f"\n  description: {topic}  # other passages are dropped; `topic: null` keeps all",
        "system": system,
    }

    def line(found: re.Match[str]) -> str:
        return f"{found[1]}: {lines[found[1]]}".replace(": \n", ":\n", 1)

    return re.sub(r"^(name|topic|system):.*(?:\n  .*)*", line, text, flags=re.MULTILINE)


def _with_free_name(text: str) -> str:
    """Number the model's name if Ollama already has a model of that name."""
    wanted = re.findall(r"(?m)^name: (\S+)", text)[0]
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    with suppress(UserError):  # If Ollama is down, the first build checks the name.
        if (name := next(name for name in names if not served_digest(None, name))) != wanted:
            say(f"Ollama already has {wanted}, so this folder's model is named {name}.")
            return text.replace(f"name: {wanted}", f"name: {name}", 1)
    return text


def _suggest(chosen: str, config: Path) -> None:
    gpu, ram = largest_gpu_bytes(), psutil.virtual_memory().total
    best = best_preset(gpu, ram)
    has = f"a card of {gib(gpu)}" if gpu else f"{gib(ram)} of memory and no NVIDIA or AMD card"
    said = f"This machine has {has}. The largest preset that fits it is {best}"
    if best == chosen:
        say(f"{said}, which the config names.")
    else:
        slow = "" if gpu else ", which takes hours on a CPU"
        say(f"{said}{slow}. To use it, set `preset: {best}` in {config}.")
    if gpu:
        say(f"{DOUBLING}. {SMALLER_BASE}. Compare them with: shelftune plan --preset NAME")


def init(folder: Path, preset: str | None, topic: str | None) -> None:
    """A preset that is named may be meant for another machine, so then none is suggested."""
    named, preset = bool(preset), preset or Config().preset
    read_preset(preset)
    config = folder / "config.yaml"
    if config.exists():
        raise UserError(f"{config} exists, and is left as it is. Edit it, or name another folder.")
    text = (BUNDLE / "config.yaml").read_text("utf-8").replace("preset: small", f"preset: {preset}")
    text = text.replace(f"={SCHEMA}", f"={(BUNDLE / SCHEMA).as_uri()}")
    if topic and topic != Config().topic:
        text = _for_topic(text, " ".join(topic.split()))
    (folder / DEFAULT_LIBRARY).mkdir(parents=True, exist_ok=True)
    write_text(config, _with_free_name(text))
    if not named:
        _suggest(preset, config)
    if not topic:
        say(
            "The config keeps only what is about options trading, as the sample is. For books "
            f"on another subject, set `name`, `topic` and `system` in {config}."
        )
    say(f"Made {config}. Put your books in {folder / DEFAULT_LIBRARY}/, and then:")
    own = program(folder.resolve())
    say(f"  cd {shlex.quote(str(folder))}\n  {own} doctor\n  {own} run")
