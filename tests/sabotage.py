"""The silent ways in which an export goes wrong, and publishing their results."""

import dataclasses
import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

from exported import export
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.record import open_original
from shelftune.publish import __main__ as stage

WEIGHT_FAULTS = ["scrambled", "o_proj skipped", "v_proj skipped", "unmerged"]


def publish(ollama, results, folder, name, gguf=None, quantize="F16", system="Be kind.", **keys):
    settings = {"host": ollama.url, "require_tools": False, "parameters": {"num_thread": 1}} | keys
    config = Config(name=name, system=system, ollama=settings, export={"quantize": quantize})
    outputs = [folder / file for file in ("Modelfile", "verify.json", "ollama.created")]
    gguf = gguf or results / "merged.gguf"
    stage.publish(config, gguf, results / "adapter", results / "base.json", *outputs)
    return json.loads((folder / "verify.json").read_text())


def faulty_gguf(results, folder, fault, quantize="F16"):
    adapter = shutil.copytree(results / "adapter", folder / "faulty")
    tensors = load_file(results / "adapter/adapter_model.safetensors")
    if fault == "scrambled":  # What reading a shape in the wrong order does.
        tensors = {name: t.T.reshape(t.shape).contiguous() for name, t in tensors.items()}
    elif fault == "unmerged":
        tensors = {name: tensor * 0 for name, tensor in tensors.items()}
    elif fault:
        tensors = {name: t for name, t in tensors.items() if fault.split()[0] not in name}
    save_file(tensors, adapter / "adapter_model.safetensors")
    return export(open_original(results / "base.json"), adapter, folder, quantize)


def serve_without_tools(monkeypatch):
    plain = (
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
        "<|im_start|>assistant\n"
    )
    whole = stage.Definition.of
    monkeypatch.setattr(
        stage.Definition, "of", lambda *a: dataclasses.replace(whole(*a), template=plain)
    )


def failed_checks(ollama, results, folder, name, **settings):
    """Publish what must be refused, see that the model before stays, and return the failures."""
    before = ollama.digest_of(name)
    assert before
    with pytest.raises(UserError, match=f"failed its checks, so {name} in Ollama is unchanged"):
        publish(ollama, results, folder, name, **settings)
    assert ollama.digest_of(name) == before
    assert not ollama.digest_of(f"{name}:shelftune-staging")
    assert not (folder / "ollama.created").exists()
    checks = json.loads((folder / "verify.failed.json").read_text())["checks"]
    return {check["name"]: check for check in checks if not check["passed"]}
