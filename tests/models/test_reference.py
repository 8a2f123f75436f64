"""Our GGUF of each family, against that of llama.cpp's converter."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gguf import TokenType
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import AddedToken, Tokenizer, models, normalizers

from published import VOCABULARIES, vocabulary
from shelftune.export.base_gguf import convert_base
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.gguf.file import read_gguf
from shelftune.models.llama_cpp_source import llama_cpp_source
from shelftune.models.source import record_model
from shelftune.models.tokenizer_from_gguf import tokenizer_from_gguf
from shelftune.models.vocabulary import pre_tokenizer_name, vocabulary_keys
from tiny_base import KINDS, PUBLISHED_KINDS

pytestmark = pytest.mark.slow
OURS = [kind for kind in KINDS | PUBLISHED_KINDS if kind != "granite-hybrid"]
TOKENIZER = "tokenizer.ggml."


def write_sentencepiece(base, folder):
    """The converter reads scores from tokenizer.model alone. Pieces are in their merges' order."""
    model, added = proto.ModelProto(), {t["content"] for t in base.tokenizer["added_tokens"]}
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = proto.TrainerSpec.BPE, True
    for text, index in sorted(base.tokenizer["model"]["vocab"].items(), key=lambda item: item[1]):
        kind = "UNKNOWN" if text == "<unk>" else "CONTROL" if text in added else "NORMAL"
        model.pieces.add(piece=text, score=-index, type="BYTE" if text[:3] == "<0x" else kind)
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())


def describe_tokenizer(base, folder, name):
    """As a published tokenizer_config.json does, which is where the converter looks."""
    special = [token["content"] for token in base.tokenizer["added_tokens"]]
    special = special if base.config["model_type"] == "gemma4_text" else []
    settings = {"tokenizer_class": name, "extra_special_tokens": special}
    settings |= base.settings("tokenizer_config.json")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


@pytest.fixture(scope="module")
def converted(untrained, tmp_path_factory):
    """The folder of copies of the bases, beside each of which is the converter's GGUF."""
    home, jobs = tmp_path_factory.mktemp("reference"), {}
    for kind in OURS:
        base = untrained(kind)
        folder = shutil.copytree(
            base.folder, home / kind, ignore=shutil.ignore_patterns("unpacked")
        )
        jobs[str(folder)] = pre_tokenizer_name(base.tokenizer)
        describe_tokenizer(
            base, folder, "GPT2Tokenizer" if kind == "phi4" else "PreTrainedTokenizerFast"
        )
        if base.tokenizer["model"]["byte_fallback"]:
            write_sentencepiece(base, folder)
    source, script = llama_cpp_source(), Path(__file__).parents[1] / "reference_converter.py"
    environment = os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{source / 'gguf-py'}"}
    command = [sys.executable, "-P", script, json.dumps(jobs)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-1000:]
    return home


def read(path):
    """Its keys without their architecture, and its tensors."""
    metadata, tensors = read_gguf(path)
    prefix = f"{metadata['general.architecture'].value}."
    wanted = (prefix, TOKENIZER, "general.architecture")
    keys = {k.removeprefix(prefix): v.value for k, v in metadata.items() if k.startswith(wanted)}
    return keys, tensors


def with_the_engines_defaults(keys):
    head = keys.get(
        "attention.key_length", keys["embedding_length"] // keys["attention.head_count"]
    )
    pieces = keys[f"{TOKENIZER}model"] == "llama"
    defaults = dict.fromkeys(
        ("attention.key_length", "attention.value_length", "rope.dimension_count"), head
    )
    defaults |= {"rope.scaling.yarn_beta_fast": 32, "rope.scaling.yarn_beta_slow": 1}
    defaults |= {f"{TOKENIZER}add_space_prefix": pieces, f"{TOKENIZER}add_bos_token": pieces}
    return defaults | keys


def vocabulary_of(keys):
    """Its tokens and whether each is hidden, and for SentencePiece the order of the merges."""
    tokens, types, scores = (
        keys.pop(TOKENIZER + k, None) for k in ("tokens", "token_type", "scores")
    )
    same = {TokenType.UNKNOWN: TokenType.CONTROL}
    typed = [
        (t, same.get(k, k)) for t, k in zip(tokens, types, strict=True) if k != TokenType.UNUSED
    ]
    merged = [n for n, (text, kind) in enumerate(typed) if kind == TokenType.NORMAL and text[1:]]
    by_score = keys[f"{TOKENIZER}model"] == "llama"
    return typed, sorted(merged, key=lambda n: -scores[n]) if by_score else None


@pytest.mark.parametrize("kind", OURS)
def test_our_gguf_equals_the_converters(kind, converted, untrained, tmp_path):
    record_model(tmp_path / "base.json", untrained(kind))
    convert_base(tmp_path / "base.json", tmp_path / "base.gguf")
    (our_keys, ours), (their_keys, theirs) = (
        read(tmp_path / "base.gguf"),
        read(converted / f"{kind}.gguf"),
    )
    assert ours.keys() == theirs.keys()
    for name, tensor in ours.items():
        assert tensor.shape == theirs[name].shape, name
        # gpt-oss stays in bfloat16, as it overflows in float16.
        assert tensor.type == theirs[name].type or (kind, tensor.type.name) == ("gpt-oss", "BF16")
        assert np.allclose(tensor.values(), theirs[name].values(), 1e-6, 1e-7), name
    assert vocabulary_of(our_keys) == vocabulary_of(their_keys)
    # Ours ends at the end of a turn. Ollama's renderer writes Gemma 4's BOS token itself.
    meant = ["eos_token_id", "eos_token_ids", *["add_bos_token"] * (kind == "gemma4")]
    ours, theirs = (
        {
            k: v
            for k, v in with_the_engines_defaults(keys).items()
            if k.removeprefix(TOKENIZER) not in meant
        }
        for keys in (our_keys, {"vocab_size": untrained(kind).config["vocab_size"]} | their_keys)
    )
    assert ours == theirs


def write_gemma4_tokenizer(keys, folder):
    tokens, types = keys[f"{TOKENIZER}tokens"], keys[f"{TOKENIZER}token_type"]
    merges = [(m[: m.index(" ", 1)], m[m.index(" ", 1) + 1 :]) for m in keys[f"{TOKENIZER}merges"]]
    ids = {text: index for index, text in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    marks = (TokenType.CONTROL, TokenType.USER_DEFINED)
    special = [text for text, type_ in zip(tokens, types, strict=True) if type_ in marks]
    tokenizer.add_special_tokens([AddedToken(text, normalized=False) for text in special])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_real_vocabulary_is_written_and_cuts_text_as_in_llama_cpp(name, tmp_path):
    """These are the converter's own files. Each has sample texts beside it, with their ids."""
    theirs = {key: item.value for key, item in read_gguf(vocabulary(name))[0].items()}
    if name == "gemma-4":
        write_gemma4_tokenizer(theirs, tmp_path)
    else:
        tokenizer_from_gguf(theirs, name, tmp_path)
    kind, tokens = "gemma4_text" if name == "gemma-4" else "llama", theirs[f"{TOKENIZER}tokens"]
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": kind, "vocab_size": len(tokens)})
    )
    ours = vocabulary_keys(Checkpoint(name, tmp_path, ""))
    for key in (
        TOKENIZER + key for key in ("model", "tokens", "merges", *["pre"] * (kind == "llama"))
    ):
        assert ours[key] == theirs[key], key
    typed = vocabulary_of(theirs)[0]
    assert vocabulary_of(ours)[0][: len(typed)] == typed

    end = tokens[theirs[f"{TOKENIZER}eos_token_id"]]
    tokenizer = ChatTokenizer(tmp_path, ChatFormat("", "", [end], [], []))
    texts = Path(f"{vocabulary(name)}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = Path(f"{vocabulary(name)}.out").read_text().splitlines()
    assert [tokenizer.plain(text) for text in texts[: len(lines)]] == [
        list(map(int, n.split())) for n in lines
    ]
