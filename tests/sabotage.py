"""The silent ways in which an export goes wrong, and publishing their results."""

import dataclasses
import json
import shutil
from contextlib import chdir
from unittest import mock

import pytest
from safetensors.torch import load_file, save_file

from exported import export, is_lora, merged
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export import merge
from shelftune.models.gguf.file import read_gguf, write_gguf
from shelftune.models.record import open_original
from shelftune.publish import __main__ as stage
from shelftune.publish import cases, skills
from shelftune.publish.definition import Definition

WEIGHT_FAULTS = ["scrambled", "o_proj skipped", "v_proj skipped", "unmerged"]
PROJECTIONS = {"q_proj": "attn_q.", "k_proj": "attn_k.", "v_proj": "attn_v.", "o_proj": "attn_out"}
PROJECTIONS |= {f"{kind}_proj": f"ffn_{kind}." for kind in ("gate", "up", "down")}
EVERY_FAULT = ["scrambled", "unmerged", *(f"{name} skipped" for name in PROJECTIONS)]


def few_questions():
    """The checks ask 14 questions, and not 260. Whole builds ask them all."""
    general, calls = cases.general_cases()[:12], cases.call_cases()[:2]
    return mock.patch.multiple(skills, general_cases=lambda: general, call_cases=lambda: calls)


def publish(ollama, results, folder, name, gguf=None, quantize="F16", system="Be kind.", **keys):
    ggufs = gguf or results / "merged.gguf", keys.pop("base_gguf", results / "base.gguf")
    settings = {"host": ollama.url, "require_tools": False, "parameters": {"num_thread": 1}} | keys
    config = Config(name=name, system=system, ollama=settings, export={"quantize": quantize})
    outputs = [folder / file for file in ("Modelfile", "verify.json", "ollama.created")]
    with chdir(folder), few_questions():
        stage.publish(config, *ggufs, results / "adapter", results / "base.json", *outputs)
    return json.loads((folder / "verify.json").read_text())


def _scrambled(values):
    """What reading a shape in the wrong order does."""
    return values.T.reshape(values.shape) if values.ndim == 2 else values


def _spoiled(update, fault):
    return _scrambled(update) if fault == "scrambled" else update * 0


def _is_hit(name, fault):
    projection = fault.split()[0]
    return projection not in PROJECTIONS or projection in name or PROJECTIONS[projection] in name


def faulty_gguf(results, folder, fault, quantize="F16"):
    """With the fault in the conversion of what was trained."""
    adapter = shutil.copytree(results / "adapter", folder / "faulty")
    base, (file,) = open_original(results / "base.json"), adapter.glob("*.safetensors")
    tensors = load_file(results / "adapter" / file.name)
    for name in [name for name in tensors if fault and _is_hit(name, fault)]:
        trained = tensors[name]
        before = 0
        if not is_lora(adapter):
            before = trained.new_tensor(base.tensors[name].read()).view_as(trained)
        tensors[name] = (before + _spoiled(trained - before, fault)).contiguous()
    save_file(tensors, file)
    return export(base, adapter, folder, quantize)


def faulty_merge(results, folder, fault, quantize="F16"):
    """With the fault in the merge of a rightly converted update."""
    right = merge._merged

    def wrong(weights, new, *arguments, **keys):
        for name in [name for name in new if _is_hit(name, fault)]:
            before = weights[name].values()
            new[name] = (before + _spoiled(new[name](slice(None)) - before, fault)).__getitem__
        return right(weights, new, *arguments, **keys)

    update = results / ("lora.patched.gguf" if is_lora(results / "adapter") else "adapter")
    with mock.patch.object(merge, "_merged", wrong):
        return merged(results / "base.gguf", update, folder / "merged.gguf", quantize)


def faulty_file(results, folder, fault, quantize="F16"):
    """With the fault put into the right file, after it was quantized."""
    metadata, tensors = read_gguf(results / "merged.gguf")
    wrong = read_gguf(faulty_merge(results, folder, fault, quantize))[1]
    tensors |= {name: tensor for name, tensor in wrong.items() if _is_hit(name, fault)}
    write_gguf(folder / "served.gguf", metadata, list(tensors.values()))
    return folder / "served.gguf"


PLACES = [faulty_gguf, faulty_merge, faulty_file]


def assert_faults_fail(ollama, results, folder, name, quantize="F16", faults=EVERY_FAULT):
    """Each fault is planted in one place, by turns. test_weights.py plants each in all three."""
    for number, fault in enumerate(faults):
        (own := folder / f"fault-{number}").mkdir()
        gguf = PLACES[number % len(PLACES)](results, own, fault, quantize)
        failed = failed_checks(ollama, results, own, name, gguf=gguf, quantize=quantize)
        assert "same_weights" in failed, fault
        assert "skipped" in fault or "same_log_probabilities" in failed, fault


def serve_without_tools(monkeypatch):
    plain = (
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "<|im_start|>assistant\n"
    )
    whole = Definition.of
    monkeypatch.setattr(Definition, "of", lambda *a: dataclasses.replace(whole(*a), template=plain))


def failed_checks(ollama, results, folder, name, **settings):
    """Publish what must be refused, see that the model before stays, and return the failures."""
    before = ollama.digest_of(name)
    assert before
    with pytest.raises(UserError, match=f"failed its checks, so {name} in Ollama is unchanged"):
        publish(ollama, results, folder, name, overwrite=True, **settings)
    assert ollama.digest_of(name) == before
    assert not ollama.digest_of(f"{name}:shelftune-staging")
    assert not (folder / "ollama.created").exists()
    checks = json.loads((folder / "verify.failed.json").read_text())["checks"]
    return {check["name"]: check for check in checks if not check["passed"]}
