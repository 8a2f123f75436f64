"""A GGUF's vocabulary as tokenizer.json: the reverse of vocabulary.py."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gguf import TokenType
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)

from shelftune.errors import UserError
from shelftune.models.checkpoint import SPACE
from shelftune.models.vocabulary import PRE_TOKENIZERS, ROLES, WHOLE_WORDS
from shelftune.runtime.files import write_text


def pre_tokenizer(kind: str) -> pre_tokenizers.PreTokenizer:
    def step(name: str, _: str, detail: str) -> pre_tokenizers.PreTokenizer:
        if name == "Split":
            return pre_tokenizers.Split(Regex(detail), "isolated")
        if name == "Digits":
            return pre_tokenizers.Digits(individual_digits=True)
        return pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=bool(detail))

    return pre_tokenizers.Sequence([step(*text.partition(" ")) for text in PRE_TOKENIZERS[kind]])


def _sentencepiece(keys: Mapping[str, Any], ids: dict[str, int]) -> Tokenizer:
    """Any two pieces that join into a third are a merge, ranked by the third's score."""
    normal = {t for t, index in ids.items() if keys["token_type"][index] == TokenType.NORMAL}
    merges = [
        (text[:cut], text[cut:])
        for text in sorted(normal, key=lambda text: (-keys["scores"][ids[text]], ids[text]))
        for cut in range(1, len(text))
        if text[:cut] in normal and text[cut:] in normal
    ]
    unknown = keys["tokens"][keys.get("unknown_token_id", 0)]
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token=unknown, byte_fallback=True))
    prefix = [normalizers.Prepend(SPACE)] if keys.get("add_space_prefix", True) else []
    tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", SPACE)])
    steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", len(prefix), 0)])
    return tokenizer


def _byte_level(keys: Mapping[str, Any], ids: dict[str, int], kind: str) -> Tokenizer:
    merges = [tuple(merge.split(" ")) for merge in keys["merges"]]
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=kind in WHOLE_WORDS))
    tokenizer.pre_tokenizer = pre_tokenizer(kind)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def tokenizer_from_gguf(metadata: Mapping[str, Any], name: str, folder: Path) -> None:
    keys = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    tokens, types = keys["tokens"], keys["token_type"]
    ids = {text: index for index, text in enumerate(tokens)}
    kind = keys.get("pre")
    if keys["model"] == "llama":
        tokenizer = _sentencepiece(keys, ids)
    elif keys["model"] == "gpt2" and kind in PRE_TOKENIZERS:
        tokenizer = _byte_level(keys, ids, kind)
    else:
        raise UserError(
            f"{name} has a {keys['model']} tokenizer of kind {kind}, which shelftune cannot "
            f"rebuild. It knows SentencePiece and {', '.join(PRE_TOKENIZERS)}. Use another GGUF."
        )
    whole = {TokenType.CONTROL: True, TokenType.UNKNOWN: True, TokenType.USER_DEFINED: False}
    # llama.cpp tells from the model's name alone that special tokens absorb the space after them.
    strips = bool(re.search("phi-?3", metadata.get("general.name", "").lower()))
    tokenizer.add_tokens(
        [
            AddedToken(text, special=whole[type_], normalized=False, rstrip=strips and "|" in text)
            for text, type_ in zip(tokens, types, strict=True)
            if type_ in whole
        ]
    )
    if keys.get("add_bos_token", keys["model"] == "llama" or kind == "llama-bpe"):
        start = keys["bos_token_id"]
        tokenizer.post_processor = processors.TemplateProcessing(
            single=[tokens[start], "$A"], special_tokens=[(tokens[start], start)]
        )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        f"{role}_token": tokens[keys[f"{key}_token_id"]]
        for role, key in ROLES.items()
        if 0 <= keys.get(f"{key}_token_id", -1) < len(tokens)
    }
    settings["chat_template"] = metadata.get("tokenizer.chat_template", "")
    write_text(folder / "tokenizer_config.json", json.dumps(settings, indent=2))
