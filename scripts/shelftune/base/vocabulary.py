"""A base's tokenizer, in the terms that llama.cpp needs to cut text the same way."""

from dataclasses import dataclass
from typing import Any

from shelftune.base.checkpoint import Checkpoint
from shelftune.errors import UserError

# A GGUF only names its pre-tokenizer, so the steps in tokenizer.json must be ones that have a name.
PRE_TOKENIZERS = {
    ("Digits individual_digits", "ByteLevel use_regex"): "smollm",
    ("ByteLevel use_regex",): "gpt-2",
}
SWITCHES = ("individual_digits", "use_regex", "add_prefix_space")


@dataclass(frozen=True)
class Vocabulary:
    pre_tokenizer: str
    tokens: dict[int, str]
    added: dict[int, bool]
    """Tokens that are matched whole, and whether each is special."""
    merges: list[str]
    roles: dict[str, int]
    """The ids of those of bos, eos, unk and pad that the tokenizer has."""
    adds_bos: bool


def _steps(step: dict[str, Any] | None, children: str) -> list[dict[str, Any]]:
    return [] if step is None else step.get(children, [step])


def read_vocabulary(base: Checkpoint) -> Vocabulary:
    """Read tokenizer.json itself: AutoTokenizer rebuilds some pipelines and drops steps."""
    tokenizer = base.settings("tokenizer.json")
    model = tokenizer.get("model", {})
    steps = tuple(
        " ".join([step["type"], *filter(step.get, SWITCHES)])
        for step in _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    )
    if model.get("type") != "BPE" or tokenizer.get("normalizer") or steps not in PRE_TOKENIZERS:
        raise UserError(
            f"{base.name} has no tokenizer.json that shelftune can export. Set `base.model` to a "
            f"model with a byte-level BPE tokenizer of kind {' or '.join(PRE_TOKENIZERS.values())}."
        )
    ids = model["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    settings = base.settings("tokenizer_config.json")
    roles = {}
    for role in ("bos", "eos", "unk", "pad"):
        token = settings.get(f"{role}_token")
        if (text := token["content"] if isinstance(token, dict) else token) in ids:
            roles[role] = ids[text]
    return Vocabulary(
        pre_tokenizer=PRE_TOKENIZERS[steps],
        tokens={index: text for text, index in ids.items()},
        added={token["id"]: token["special"] for token in tokenizer["added_tokens"]},
        merges=[m if isinstance(m, str) else " ".join(m) for m in model["merges"]],
        roles=roles,
        adds_bos=any(
            "SpecialToken" in step.get("single", [{}])[0]
            for step in _steps(tokenizer.get("post_processor"), "processors")
        ),
    )
