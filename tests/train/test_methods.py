"""Tests of the plumbing: each way to train and to export, through the workflow into Ollama."""

import shutil
import subprocess

import pytest
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from plumbing import CALL, calls, figures, prepare, served_reply
from sabotage import EVERY_FAULT, assert_faults_fail
from shelftune.export.base_gguf import convert_base
from shelftune.models.gguf.file import read_gguf
from shelftune.models.source import record_model
from shelftune.runtime.programs import program
from tiny_base import make_base

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Its rows are as long as a K-quant's block."""
    folder = tmp_path_factory.mktemp("methods")
    return make_base(
        folder, "qwen2", hidden_size=256, intermediate_size=256, initializer_range=0.04
    )


def gguf_of(base, folder, kind):
    record_model(folder / "record", base)
    convert_base(folder / "record", folder / "wide.gguf")
    command = [program("llama-quantize", "llama.cpp"), folder / "wide.gguf", folder / "base.gguf"]
    subprocess.run([*command, kind], check=True, capture_output=True)
    return str(folder / "base.gguf")


def served(work, ollama, name):
    work.run("ollama.created")
    assert calls(served_reply(ollama, name)) == [CALL]
    return {tensor.type.name for tensor in read_gguf(work.results / "merged.gguf")[1].values()}


@pytest.mark.parametrize(
    ("quant", "quantize", "faults"),
    [
        ("4bit", "Q4_K_M", EVERY_FAULT),
        ("4bit", "Q8_0", EVERY_FAULT),
        ("4bit", "F16", EVERY_FAULT[:2]),
        ("8bit", "F16", EVERY_FAULT[:2]),
        ("none", "Q6_K", EVERY_FAULT[:2]),
    ],
)
def test_quantized_training_and_export(base, empty, ollama, tmp_path, quant, quantize, faults):
    name = f"{quant}-{quantize}"
    keys = {"export": {"quantize": quantize}}
    prepare(empty, name, {"model": str(base.folder)}, {"quant": quant}, **keys)
    assert quantize.removesuffix("_M") in served(empty, ollama, name)
    assert (empty.read("adapter/training_summary.json")["quant"] or "none") == quant
    assert_faults_fail(ollama, empty.results, tmp_path, name, quantize, faults)
    assert figures(empty)["tolerance"] == (0.05 if quantize == "F16" else 0.3)


def test_a_base_that_came_in_4_bits_exports_against_its_original(base, empty, ollama, tmp_path):
    original = shutil.copytree(base.folder, tmp_path / "coder")
    packing = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = AutoModelForCausalLM.from_pretrained(original, quantization_config=packing)
    model.save_pretrained(packed := tmp_path / "coder-bnb-4bit")
    for file in original.glob("tokenizer*"):
        shutil.copy(file, packed)
    assert served(prepare(empty, "packed", {"model": str(packed)}), ollama, "packed") == {
        "F16",
        "F32",
    }
    assert empty.read("base.json")["original"]["folder"] == str(original)


@pytest.mark.parametrize("kind", ["Q4_0", "Q6_K", "Q8_0", "F16"])
def test_a_gguf_alone_is_a_base(base, empty, ollama, tmp_path, kind):
    prepare(empty, f"alone-{kind}", {"gguf": gguf_of(base, tmp_path, kind)})
    served(empty, ollama, f"alone-{kind}")
    merged = read_gguf(empty.results / "merged.gguf")[1]
    assert merged["blk.0.attn_q.weight"].type.name == "F16"


def test_a_quantized_gguf_of_the_base_is_merged_into(base, empty, ollama, tmp_path):
    keys = {"model": str(base.folder), "gguf": gguf_of(base, tmp_path, "Q4_K_M")}
    served(prepare(empty, "into", keys), ollama, "into")


def test_a_gguf_of_other_weights_is_refused_before_training(base, empty, tmp_path):
    shape = {"hidden_size": 256, "intermediate_size": 256, "initializer_range": 0.04}
    sibling = make_base(tmp_path / "sibling", "qwen2", greets=False, **shape)
    keys = {"model": str(base.folder), "gguf": gguf_of(sibling, tmp_path, "Q8_0")}
    outcome = prepare(empty, "other", keys).run(succeeds=False)
    assert (
        "is not the model that is trained on" in outcome.output and "differs by" in outcome.output
    )
    assert not (empty.results / "adapter").exists()


def test_every_weight_can_be_trained(base, empty, ollama, tmp_path):
    train = {"method": "full", "learning_rate": 1e-3, "epochs": 60}
    served(prepare(empty, "full", {"model": str(base.folder)}, train), ollama, "full")
    before, after = (read_gguf(empty.results / f"{n}.gguf")[1] for n in ("base", "merged"))
    assert all((after[name].values() != tensor.values()).any() for name, tensor in before.items())
    assert_faults_fail(ollama, empty.results, tmp_path, "full")
    assert "makes no LoRA adapter" in empty.run("lora.gguf", succeeds=False).output
