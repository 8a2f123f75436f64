"""A base's tokenizer, in the terms that llama.cpp needs to cut text the same way."""

import re
from typing import Any

from gguf import TokenType

from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint

_ENDINGS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_WORDS = _ENDINGS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _BLANKS
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED_WORDS = "|".join(
    [
        *(rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}{a}{_LOWER}{b}{_ENDINGS}?" for a, b in ("*+", "+*")),
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*",
        _BLANKS,
    ]
)
# A GGUF only names its pre-tokenizer, so the steps in tokenizer.json must be ones that have a name.
PRE_TOKENIZERS = {
    "smollm": ("Digits individual_digits", "ByteLevel use_regex"),
    "gpt-2": ("ByteLevel use_regex",),
    "llama-bpe": ("Split " + _WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"),
    "qwen2": ("Split " + _WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"),
    "gpt-4o": ("Split " + _CASED_WORDS, "ByteLevel"),
}
SWITCHES = ("individual_digits", "use_regex", "add_prefix_space")
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
BYTE = re.compile(r"<0x[0-9A-F]{2}>")
NEVER_MERGED = -1e9


def _steps(step: dict[str, Any] | None, children: str) -> list[dict[str, Any]]:
    return [] if step is None else step.get(children, [step])


def _merges(tokenizer: dict[str, Any]) -> list[str]:
    return [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]


def _sentencepiece(tokenizer: dict[str, Any], tokens: list[str]) -> dict[str, Any]:
    """llama.cpp joins the pair whose piece scores highest, so scores follow the merges' order."""
    ranks = {m.replace(" ", ""): rank for rank, m in reversed(list(enumerate(_merges(tokenizer))))}
    steps = _steps(tokenizer.get("normalizer"), "normalizers")
    steps += _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    return {
        "model": "llama",
        "pre": "default",
        "scores": [-float(ranks[text]) if text in ranks else NEVER_MERGED for text in tokens],
        "add_space_prefix": any(
            step["type"] == "Prepend"
            or (step["type"] == "Metaspace" and step.get("prepend_scheme") != "never")
            for step in steps
        ),
    }


def _byte_level(tokenizer: dict[str, Any], name: str) -> dict[str, Any]:
    steps = tuple(
        " ".join([step["type"], *filter(step.get, SWITCHES), *step.get("pattern", {}).values()])
        for step in _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    )
    known = next((kind for kind, wanted in PRE_TOKENIZERS.items() if steps == wanted), None)
    changes = {step["type"] for step in _steps(tokenizer.get("normalizer"), "normalizers")}
    if not known or changes - {"NFC"}:
        raise _unsupported(name)
    return {"model": "gpt2", "pre": known, "merges": _merges(tokenizer)}


def _unsupported(name: str) -> UserError:
    return UserError(
        f"{name} has no tokenizer.json that shelftune can export. Choose a base with a "
        f"SentencePiece BPE tokenizer, or a byte-level BPE one of kind {', '.join(PRE_TOKENIZERS)}."
    )


def vocabulary_keys(base: Checkpoint) -> dict[str, Any]:
    """The tokenizer.ggml keys, from tokenizer.json itself: AutoTokenizer drops some steps."""
    tokenizer = base.settings("tokenizer.json")
    model = tokenizer.get("model", {})
    if model.get("type") != "BPE":
        raise _unsupported(base.name)
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = model["vocab"] | {text: token["id"] for text, token in added.items()}
    texts = {index: text for text, index in ids.items()}
    if max(texts) >= (count := base.config["vocab_size"]):
        raise UserError(
            f"The tokenizer of {base.name} has more tokens than the model's {count} embeddings. "
            "Put the model's own tokenizer.json back."
        )
    tokens = [texts.get(index, f"[PAD{index}]") for index in range(count)]
    pieces = model.get("byte_fallback")

    def token_type(text: str) -> TokenType:
        if pieces and (text == model.get("unk_token") or BYTE.fullmatch(text)):
            return TokenType.BYTE if BYTE.fullmatch(text) else TokenType.UNKNOWN
        if text in added:
            return TokenType.CONTROL if added[text]["special"] else TokenType.USER_DEFINED
        return TokenType.NORMAL if text in ids else TokenType.UNUSED

    keys = _sentencepiece(tokenizer, tokens) if pieces else _byte_level(tokenizer, base.name)
    keys |= {
        "tokens": tokens,
        "token_type": [int(token_type(text)) for text in tokens],
        "add_bos_token": any(
            "SpecialToken" in step.get("single", [{}])[0]
            for step in _steps(tokenizer.get("post_processor"), "processors")
        ),
    }
    settings = base.settings("tokenizer_config.json")
    for role, key in ROLES.items():
        token = settings.get(f"{role}_token")
        if (text := token["content"] if isinstance(token, dict) else token) in ids:
            keys[f"{key}_token_id"] = ids[text]
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
