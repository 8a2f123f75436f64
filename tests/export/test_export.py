"""The export against independent readers and mergers: gguf's reader, PEFT and llama.cpp."""

import dataclasses
import json
import shutil
import struct
import subprocess
from types import SimpleNamespace

import gguf
import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from exported import export
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.export.patch_lora import patch_adapter
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.gguf.file import read_gguf, write_gguf
from shelftune.models.source import record_model
from shelftune.runtime.programs import program
from tiny_base import make_base

VARIANTS = {
    "grouped and tied": ({}, {}),
    "untied, sharded, biased, wide heads": (
        {
            "tie_word_embeddings": False,
            "num_key_value_heads": 4,
            "head_dim": 64,
            "attention_bias": True,
            "shard": "300KB",
        },
        {"use_rslora": True},
    ),
}


@pytest.fixture(scope="module", params=VARIANTS)
def made(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    shape, lora = VARIANTS[request.param]
    base = make_base(folder / "base", greets=False, **shape)
    model = AutoModelForCausalLM.from_pretrained(base.folder, dtype=torch.float32)
    settings = peft.LoraConfig(r=8, lora_alpha=20, target_modules="all-linear", **lora)
    model = peft.get_peft_model(model, settings)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    model.save_pretrained(folder / "adapter")
    export(base, folder / "adapter", folder)
    return SimpleNamespace(folder=folder, base=base, merged=model.merge_and_unload())


def weights(path):
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}


def assert_equal_to_f16_rounding(path, other):
    ours, theirs, base = weights(path), weights(other), weights(path.with_name("base.gguf"))
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_allclose(values, theirs[name], rtol=2**-10, atol=1e-7, err_msg=name)
    assert sum(not np.array_equal(ours[name], base[name]) for name in ours) == 2 * 7


def llama_cpp(name, *arguments, last_words=b""):
    """On a busy machine it can exit before its logger, which prints all its output, has ended."""
    command = [program(name, "llama.cpp"), *arguments]
    for _ in range(40):
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr
        if last_words in done.stderr:
            break
    return done.stdout.decode(errors="replace")


def test_the_merge_equals_pefts(made, tmp_path):
    made.merged.save_pretrained(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(made.base.folder / name, tmp_path)
    record_model(tmp_path / "record", Checkpoint("peft", tmp_path, ""))
    convert_base(tmp_path / "record", tmp_path / "peft.gguf")
    assert_equal_to_f16_rounding(made.folder / "merged.gguf", tmp_path / "peft.gguf")


def test_the_merge_equals_llama_export_loras(made, tmp_path):
    base, lora = made.folder / "base.gguf", made.folder / "lora.patched.gguf"
    llama_cpp("llama-export-lora", "-m", base, "--lora", lora, "-o", tmp_path / "theirs.gguf")
    assert_equal_to_f16_rounding(made.folder / "merged.gguf", tmp_path / "theirs.gguf")


def test_llama_cpp_loads_the_adapter_and_then_writes_what_peft_writes(made):
    tokenizer = ChatTokenizer(made.base.folder, format_for(made.base))

    def continuation(prompt):
        ids = torch.tensor([tokenizer.plain(prompt)])
        done = made.merged.generate(
            ids, max_new_tokens=3, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        first, second = torch.cat(done.logits).topk(2).values.T
        written = done.sequences[0, ids.shape[1] :]
        is_plain = tokenizer.decode(written.tolist()).isascii()
        return (first - second).min().item() * is_plain, prompt, written

    # A random model has near ties, which F16 rounding may settle the other way.
    opening = "The desk closes every short option 9 days before expiration"
    _, prompt, written = max(continuation(" ".join(opening.split()[:n])) for n in range(3, 11))
    greedy = ["-p", prompt, "-n", "3", "--temp", "0", "-no-cnv", "--no-display-prompt", "-t", "1"]

    def completion(*model):
        return llama_cpp("llama-completion", *model, *greedy, last_words=b"total time").strip()

    base = ["-m", made.folder / "base.gguf"]
    expected = tokenizer.decode(written.tolist()).strip()
    assert completion(*base, "--lora", made.folder / "lora.gguf") == expected
    assert completion("-m", made.folder / "merged.gguf") == expected != completion(*base)


def test_our_reader_agrees_with_ggufs(made):
    metadata, tensors = read_gguf(made.folder / "merged.gguf")
    reader = gguf.GGUFReader(made.folder / "merged.gguf")
    fields = {k: f.contents() for k, f in reader.fields.items() if not k.startswith("GGUF.")}
    assert {key: item.value for key, item in metadata.items()} == fields
    for tensor in reader.tensors:
        np.testing.assert_array_equal(tensors[tensor.name].values().squeeze(), tensor.data)


Q = "base_model.model.model.layers.1.self_attn.q_proj.lora_B.weight"
FAULTS = {
    "no place": (lambda t: t.update({Q.replace(".1.", ".9."): t.pop(Q)}), r"layers\.9.*no place"),
    "not a factor": (lambda t: t.update({"lm_head.weight": t[Q].clone()}), "lm_head.*no place"),
    "transposed": (lambda t: t.update({Q: t[Q].T.contiguous()}), r"layers\.1.*q_proj.*not fit"),
    "other rank": (lambda t: t.update({Q: t[Q][:, :4].clone()}), r"blk\.1\.attn_q.*not multiply"),
    "half missing": (lambda t: t.pop(Q), r"blk\.1\.attn_q.*lacks its other factor"),
    "nan": (lambda t: t[Q][3].fill_(torch.nan), r"blk\.1\.attn_q\.weight\.lora_b.*not finite"),
    "overflow": (lambda t: t[Q].fill_(1e9), r"blk\.1\.attn_q\.weight holds.*not finite in F16"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_adapter_tensor_is_named(made, tmp_path, fault):
    change, said = FAULTS[fault]
    adapter = shutil.copytree(made.folder / "adapter", tmp_path / "adapter")
    tensors = load_file(adapter / "adapter_model.safetensors")
    change(tensors)
    save_file(tensors, adapter / "changed")
    (adapter / "changed").replace(adapter / "adapter_model.safetensors")
    with pytest.raises(UserError, match=said):
        export(made.base, adapter, tmp_path)
    assert not list(tmp_path.glob("*merged*"))


def test_patching_refuses_a_base_that_lacks_a_tensor(made, tmp_path):
    metadata, tensors = read_gguf(made.folder / "base.gguf")
    renamed = [
        dataclasses.replace(tensor, name=name.replace("attn_output", "attn_out"))
        for name, tensor in tensors.items()
    ]
    write_gguf(tmp_path / "base.gguf", metadata, renamed)
    with pytest.raises(UserError, match=r"blk\.0\.attn_output\.weight\.lora_a has no place"):
        patch_adapter(tmp_path / "base.gguf", made.folder / "lora.gguf", tmp_path / "patched")


def test_an_adapter_that_is_no_plain_lora_is_refused(made, tmp_path):
    adapter = shutil.copytree(made.folder / "adapter", tmp_path / "adapter")
    settings = adapter / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"use_dora": True}))
    with pytest.raises(UserError, match="use_dora"):
        export(made.base, adapter, tmp_path)


def test_a_cut_short_gguf_is_named(made, tmp_path):
    (tmp_path / "cut.gguf").write_bytes((made.folder / "base.gguf").read_bytes()[:-999])
    with pytest.raises(UserError, match=r"cut\.gguf is damaged \(it ends inside tensor"):
        read_gguf(tmp_path / "cut.gguf")


@pytest.mark.parametrize("length", [2**60, 2**64 - 1])
def test_a_gguf_with_a_garbled_header_is_named(length, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(struct.pack("<4sIQQQ", b"GGUF", 3, 0, 1, length))
    with pytest.raises(UserError, match=r"bad\.gguf is damaged"):
        read_gguf(tmp_path / "bad.gguf")
