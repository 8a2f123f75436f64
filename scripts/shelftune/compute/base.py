"""The base rule: refuse a base that cannot be trained and served here, then fetch it."""

import math
import re
from collections import Counter
from pathlib import Path

from shelftune.compute.resources import check_resources
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.blob import FetchBlob, find_gguf
from shelftune.models.chat.catalogue import format_for
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.converted import check_convertible, converted_base
from shelftune.models.families import has_family, unsupported
from shelftune.models.from_gguf import from_gguf
from shelftune.models.gguf.file import read_gguf
from shelftune.models.match import check_original, check_shape, check_weights
from shelftune.models.record import Serving, record_base
from shelftune.models.source import is_from_hub, model_settings, with_weights
from shelftune.models.to_gguf import ToGguf
from shelftune.ollama.placement import publishes_on_box
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage

DIMENSIONS = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "vocab_size",
    "max_position_embeddings",
)
"""Memory and hours are estimated from these keys of config.json."""


def check_supported(base: Checkpoint) -> None:
    if lacking := [key for key in DIMENSIONS if not isinstance(base.config.get(key), int)]:
        kind = base.config.get("model_type")
        raise unsupported(base.name, f"has the architecture {kind}, with no {lacking[0]}")
    if has_family(base.config):
        ToGguf(base).metadata()
    else:
        check_convertible(base)
    format_for(base)


def _check_methods(config: Config, base: Checkpoint, gguf: Path | None) -> None:
    """Refuse settings that need shelftune's own converter, if it cannot take the base."""
    kind, known = base.config["model_type"], has_family(base.config)
    if gguf and not known:
        raise UserError(
            f"{base.name} has the architecture {kind}, for which shelftune cannot tell whether a "
            "GGUF is the same model. Remove `base.gguf` and `base.ollama`, and it is converted."
        )
    if config.train.method == "full" and not (known and base.family.trains_in_full):
        raise UserError(
            f"{base.name} has the architecture {kind}, of which shelftune can train only an "
            "adapter. Set `train.method: lora`."
        )


def _original_name(config: Config, base: Checkpoint) -> str:
    """Publishers add a suffix to the name of the model that they quantized."""
    name = config.base.original or re.sub(r"(-unsloth)?-bnb-[48]bit$", "", base.name)
    if name == base.name:
        raise UserError(
            f"{base.name} is already quantized, and an update merged into it would be lost. "
            "Name the 16-bit model that it was made from in `base.original`."
        )
    return name


def _fetch_original(name: str) -> Checkpoint:
    check_supported(original := model_settings(name, None, "base.original"))
    if original.quantization:
        raise UserError(f"{original.name} is quantized too. Name a 16-bit `base.original`.")
    return with_weights(original, "base.original")


def _most_common_type(gguf: Path) -> str:
    counts: Counter[str] = Counter()
    for tensor in read_gguf(gguf)[1].values():
        counts[tensor.type.name] += math.prod(tensor.shape)
    return counts.most_common(1)[0][0]


def fetch_base(
    config: Config, record: Path, trains_here: bool = False, *, fetch_blob: FetchBlob | None = None
) -> None:
    gguf, inherited = find_gguf(config, fetch_blob)

    def check(base: Checkpoint) -> None:
        check_supported(base)
        _check_methods(config, base, gguf)
        if base.quantization in ("4bit", "8bit"):
            _original_name(config, base)
        if gguf:
            check_shape(base, gguf)
        say(check_resources(config, base, trains_here=trains_here))

    if gguf and config.base.gguf_alone:
        base = from_gguf(gguf, config.base.ollama or str(gguf), check)
    else:
        check(base := model_settings(config.base.model, config.base.revision, "base.model"))
        # A bitsandbytes base needs its weights here, to be compared with its original.
        box_can_fetch = is_from_hub(base) and base.quantization not in ("4bit", "8bit")
        if box_can_fetch and publishes_on_box(config) and not trains_here:
            say(f"The base is {base.name}. {config.ssh.host} downloads its weights itself.")
            record_base(record, base, base, Serving())
            return
        base = with_weights(base, "base.model")
    original = base
    if base.quantization in ("4bit", "8bit"):
        original = _fetch_original(_original_name(config, base))
        check_original(base, original)
    if gguf:
        check_weights(original, gguf)
    if not has_family(original.config):  # Convert now, so that a failure comes before training.
        converted_base(original)
        if not config.trial.enabled:
            say("Your Ollama may lack this architecture. `trial.enabled: true` shows that early.")
    rounded_to = _most_common_type(gguf) if gguf and not config.base.gguf_alone else None
    say(f"The base is {base.name}, with {base.parameters:,} parameters.")
    record_base(record, base, original, Serving(str(gguf) if gguf else None, rounded_to, inherited))


if __name__ == "__main__":
    run_stage(fetch_base)
