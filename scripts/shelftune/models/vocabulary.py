"""A base's tokenizer, as the GGUF keys with which llama.cpp tokenizes text the same way."""

import re
from typing import Any

from gguf import TokenType

from shelftune.errors import UserError
from shelftune.models.checkpoint import SPACE, Checkpoint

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
_LLAMA, _QWEN = (_WORDS.replace("DIGITS", digits) for digits in (r"\p{N}{1,3}", r"\p{N}"))
_WITH_MARKS = _QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
_TEKKEN = _CASED_WORDS.replace(f"{_ENDINGS}?", "").replace("{1,3}", "")
# A GGUF only names its pre-tokenizer, so the steps in tokenizer.json must be ones that have a name.
PRE_TOKENIZERS = {
    "smollm": ("Digits individual_digits", "ByteLevel use_regex"),
    "gpt-2": ("ByteLevel use_regex",),
    "llama-bpe": (f"Split {_LLAMA}", "ByteLevel"),
    "dbrx": (f"Split {_LLAMA}", "ByteLevel"),
    "qwen2": (f"Split {_QWEN}", "ByteLevel"),
    "qwen35": (f"Split {_WITH_MARKS}", "ByteLevel"),
    "gpt-4o": (f"Split {_CASED_WORDS}", "ByteLevel"),
    "tekken": (f"Split {_TEKKEN}", "ByteLevel"),
}
WHOLE_WORDS = ("llama-bpe", "gpt-4o", "tekken")
"""These tokenizers keep a word whole if it is a token, whatever the merges would give."""
# llama.cpp's converter hides these from a reply, even if the tokenizer does not call them special.
_LOOKS_SPECIAL = re.compile(r"<\|.*\|>|<｜.*｜>|<unused.*>|<pad>|<mask>")
SWITCHES = ("individual_digits", "use_regex", "add_prefix_space")
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
BYTE = re.compile(r"<0x[0-9A-F]{2}>")
NEVER_MERGED = -1e9


def _steps(step: dict[str, Any] | None, children: str) -> list[dict[str, Any]]:
    return [] if step is None else step.get(children, [step])


def _merges(tokenizer: dict[str, Any]) -> list[str]:
    return [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]


def adds_bos(tokenizer: dict[str, Any]) -> bool:
    steps = _steps(tokenizer.get("post_processor"), "processors")
    return any("SpecialToken" in step.get("single", [{}])[0] for step in steps)


def adds_space(tokenizer: dict[str, Any]) -> bool:
    """Whether the tokenizer puts a space before a text, as most SentencePiece ones do."""
    steps = _steps(tokenizer.get("normalizer"), "normalizers")
    steps += _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    return any(
        step["type"] == "Prepend"
        or (step["type"] == "Metaspace" and step.get("prepend_scheme") != "never")
        for step in steps
    )


def named_tokens(base: Checkpoint) -> dict[str, str]:
    """The text of the BOS, EOS, unknown and padding tokens, by role."""
    settings = base.settings("tokenizer_config.json")
    tokens = {role: settings.get(f"{role}_token") for role in ROLES}
    return {role: t["content"] if isinstance(t, dict) else t for role, t in tokens.items() if t}


def _sentencepiece(tokenizer: dict[str, Any], tokens: list[str]) -> dict[str, Any]:
    """llama.cpp joins the pair whose piece scores highest, so scores follow the merges' order."""
    ranks = {m.replace(" ", ""): rank for rank, m in reversed(list(enumerate(_merges(tokenizer))))}
    return {
        "model": "llama",
        "pre": "default",
        "scores": [-float(ranks[text]) if text in ranks else NEVER_MERGED for text in tokens],
        "add_space_prefix": adds_space(tokenizer),
    }


def pre_tokenizer_name(tokenizer: dict[str, Any]) -> str | None:
    """llama.cpp's name for a byte-level tokenizer's steps, if they are known here."""
    steps = tuple(
        " ".join([step["type"], *filter(step.get, SWITCHES), *step.get("pattern", {}).values()])
        for step in _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    )
    changes = {step["type"] for step in _steps(tokenizer.get("normalizer"), "normalizers")}
    known = [kind for kind, wanted in PRE_TOKENIZERS.items() if steps == wanted]
    whole = bool(tokenizer.get("model", {}).get("ignore_merges"))
    known.sort(key=lambda kind: (kind in WHOLE_WORDS) != whole)
    return known[0] if known and not changes - {"NFC"} else None


def _unsupported(name: str) -> UserError:
    return UserError(
        f"{name} has no tokenizer.json that shelftune can export. Choose a base with a "
        f"SentencePiece BPE tokenizer, or a byte-level BPE one of kind {', '.join(PRE_TOKENIZERS)}."
    )


def vocabulary_keys(base: Checkpoint) -> dict[str, Any]:
    """The tokenizer.ggml keys, from tokenizer.json itself: AutoTokenizer drops some steps."""
    tokenizer = base.tokenizer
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
        if text in base.family.visible_tokens:
            return TokenType.USER_DEFINED
        # Ollama would split a run of spaces at the shortest added token. Merges make the longest.
        if text in added and not (pieces and not text.replace(SPACE, " ").strip()):
            hidden = added[text]["special"] or _LOOKS_SPECIAL.fullmatch(text)
            return TokenType.CONTROL if hidden else TokenType.USER_DEFINED
        return TokenType.NORMAL if text in ids else TokenType.UNUSED

    keys = {
        "tokens": tokens,
        "token_type": [int(token_type(text)) for text in tokens],
        "add_bos_token": adds_bos(tokenizer),
    }
    if base.family.tokenizer_keys:
        keys |= {"merges": _merges(tokenizer), **base.family.tokenizer_keys}
    elif pieces:
        keys |= _sentencepiece(tokenizer, tokens)
    elif known := pre_tokenizer_name(tokenizer):
        keys |= {"model": "gpt2", "pre": known, "merges": _merges(tokenizer)}
    else:
        raise _unsupported(base.name)
    named = named_tokens(base).items()
    keys |= {f"{ROLES[role]}_token_id": ids[text] for role, text in named if text in ids}
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
