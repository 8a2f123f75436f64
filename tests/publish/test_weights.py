"""The comparison of weights, on an update as small beside its base as a real one is."""

import dataclasses
import subprocess

import numpy as np
import peft
import pytest
import torch
from transformers import AutoModelForCausalLM

from exported import export, merged
from sabotage import EVERY_FAULT, PLACES, PROJECTIONS
from shelftune.models.gguf.file import computed, read_gguf
from shelftune.publish.expected import expected_weights
from shelftune.publish.weights import compare_weights, same_weights
from shelftune.runtime.programs import program
from tiny_base import make_base

SHAPE = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("weights"), greets=False, **SHAPE)


def exported(base, folder, quantize, size=0.02):
    """At that size, an update is 2% of its weight, and 4 bits' rounding is 7%."""
    model = AutoModelForCausalLM.from_pretrained(base.folder, dtype=torch.float32)
    torch.manual_seed(0)
    settings = peft.LoraConfig(r=4, lora_alpha=4, target_modules="all-linear")
    model = peft.get_peft_model(model, settings)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=size)
    model.save_pretrained(folder / "adapter")
    return read_gguf(export(base, folder / "adapter", folder, quantize))[1]


def finding(base, folder, served, named_gguf=None):
    expected = expected_weights(base, named_gguf, folder / "adapter", "llama")
    return same_weights(compare_weights(served, expected), len(expected.trained))


@pytest.mark.parametrize("quantize", ["F16", "Q8_0", "Q4_K_M"])
def test_the_right_export_passes_and_each_fault_is_named(base, tmp_path, quantize):
    passed, _, figures = finding(base, tmp_path, exported(base, tmp_path, quantize))
    assert passed and figures["updates_seen"] == figures["updates"] == 7
    for fault in EVERY_FAULT:
        for place in PLACES:
            (folder := tmp_path / f"{fault} {place.__name__}").mkdir()
            served = read_gguf(place(tmp_path, folder, fault, quantize))[1]
            passed, detail, figures = finding(base, tmp_path, served)
            assert not passed and len(figures["faults"]) == (1 if "skipped" in fault else 7), folder
            assert PROJECTIONS.get(fault.split()[0], "") in detail


@pytest.mark.parametrize(
    ("change", "said"),
    [(lambda v: v * 1.05, "times as far"), (lambda v: v * np.nan, "is nan times")],
)
def test_damage_to_a_tensor_that_was_not_trained_fails(base, tmp_path, change, said):
    served = exported(base, tmp_path, "Q8_0")
    norm = served["output_norm.weight"]
    served[norm.name] = dataclasses.replace(norm, stored=lambda rows: change(norm.values(rows)))
    passed, detail, _ = finding(base, tmp_path, served)
    assert not passed and said in detail


def test_damage_to_a_middle_row_of_a_16_bit_file_fails(base, tmp_path):
    served, name = exported(base, tmp_path, "F16"), "token_embd.weight"
    values = served[name].values().copy()
    values[len(values) // 2] = 0
    served[name] = computed(name, served[name].shape, served[name].type, values.__getitem__)
    assert set(finding(base, tmp_path, served)[2]["faults"]) == {name}


def test_a_tensor_that_is_coarser_than_its_type_is_missing_or_is_extra_fails(base, tmp_path):
    served, name = exported(base, tmp_path, "Q8_0"), "token_embd.weight"
    coarse = read_gguf(merged(*(tmp_path / f"{n}.gguf" for n in ("base", "lora", "6")), "Q6_K"))[1]
    served[name] = computed(name, served[name].shape, served[name].type, coarse[name].values)
    served["extra.weight"] = served.pop("output_norm.weight")
    faults = finding(base, tmp_path, served)[2]["faults"]
    assert set(faults) == {name, "extra.weight", "output_norm.weight"}


def test_an_update_that_the_rounding_hides_is_reported_as_unseen(base, tmp_path):
    passed, detail, _ = finding(base, tmp_path, exported(base, tmp_path, "Q4_0", size=1e-4))
    assert passed and "7 updates are too small to see" in detail


def test_rounding_a_quantized_base_again_loses_the_update(base, tmp_path):
    exported(base, tmp_path, "F16")
    command = [program("llama-quantize", "llama.cpp"), tmp_path / "base.gguf"]
    subprocess.run(
        [*command, named := tmp_path / "4.gguf", "Q4_0"], check=True, capture_output=True
    )
    for quantize, passes in [("F16", True), ("Q4_0", False)]:
        gguf = merged(named, tmp_path / "lora.patched.gguf", tmp_path / "merged.gguf", quantize)
        assert finding(base, tmp_path, read_gguf(gguf)[1], str(named))[0] == passes
