"""Small tokenizers of each kind that the supported families have."""

import json
import re

from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from published import template as published_template
from shelftune.folders import BUNDLE
from shelftune.models.tokenizer_from_gguf import pre_tokenizer
from shelftune.models.vocabulary import WHOLE_WORDS
from shelftune.train.rehearsal.wording import wording

GREETING = "Hello there."
HANDBOOK = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")
WORDS = [
    HANDBOOK,
    *(str(wording(name)) for name in ("general", "systems", "tools")),
    *[f"system\nuser\nassistant\n{GREETING}"] * 50,
    *["7}}\n7}}</ 7}}] 7}}"] * 50,  # A tiny model cannot count braces, so two make one token.
]


def _byte_level(kind, special, words, size):
    tokenizer = Tokenizer(models.BPE(ignore_merges=kind in WHOLE_WORDS))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer(kind), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(words, trainer)
    return tokenizer


def _sentencepiece(special, words, spaced):
    """As transformers converts one: a merge for every way to make a piece, in the pieces' order."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    lines = [line for text in words for line in text.splitlines()]
    learner.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=720, show_progress=False))
    pieces = sorted(learner.get_vocab(), key=learner.token_to_id)
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    known = set(pieces)
    merges = [(p[:n], p[n:]) for p in pieces for n in range(1, len(p)) if {p[:n], p[n:]} <= known]
    ids = {text: index for index, text in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    steps = [*[normalizers.Prepend("▁")] * spaced, normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.add_special_tokens([AddedToken(text, normalized=False) for text in special])
    return tokenizer


def write_tokenizer(
    folder, kind, special, eos, bos=None, whole=(), template=None, published=None, size=1000
):
    """`whole` tokens are added but not special. A `bos` is put before every text.

    The words of a `published` template become tokens, which keeps its prompts short.
    """
    template = published_template(published) if published else template
    marks = "|".join(map(re.escape, [*special, *whole, "\\n"]))
    words = WORDS + [re.sub(marks, "\n", template)] * 20 if published else WORDS
    if kind in ("sentencepiece", "gemma"):
        tokenizer = _sentencepiece(special, words, spaced=kind != "gemma")
    else:
        tokenizer = _byte_level(kind, special, words, size)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in whole])
    if bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=[bos, "$A"], special_tokens=[(bos, tokenizer.token_to_id(bos))]
        )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": bos or special[0], "eos_token": eos, "pad_token": eos}
    (folder / "tokenizer_config.json").write_text(
        json.dumps(settings | {"chat_template": template})
    )
