import os
import shutil
import subprocess

import pytest

from sabotage import WEIGHT_FAULTS, failed_checks, faulty_gguf, publish, serve_without_tools
from shelftune.errors import UserError
from shelftune.ollama.server import ollama_program


@pytest.mark.parametrize("fault", WEIGHT_FAULTS)
def test_wrong_weights_fail_and_the_model_before_stays(built, ollama, tmp_path, fault):
    gguf = faulty_gguf(built.results, tmp_path, fault)
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model", gguf=gguf)
    assert "same_log_probabilities" in failed


@pytest.mark.parametrize("fault", ["scrambled", "unmerged"])
def test_they_fail_at_the_quantized_tolerance_too(built, ollama, tmp_path, fault):
    gguf = faulty_gguf(built.results, tmp_path, fault, "Q8_0")
    failed = failed_checks(
        ollama, built.results, tmp_path, "tiny-model", gguf=gguf, quantize="Q8_0"
    )
    assert "same_log_probabilities" in failed


def test_a_template_without_tools_fails(built, ollama, tmp_path, monkeypatch):
    serve_without_tools(monkeypatch)
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model")
    assert set(failed) == {"lists_tools", "same_prompts", "calls_tool"}


def test_a_model_that_cannot_call_tools_fails_unless_that_is_waived(built, ollama, tmp_path):
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model", require_tools=True)
    assert set(failed) == {"calls_tool"}
    waived = [check["name"] for check in built.read("verify.json")["checks"] if not check["passed"]]
    assert waived == ["calls_tool"]


def test_the_build_before_is_kept_under_a_tag(built, ollama, tmp_path):
    publish(ollama, built.results, tmp_path, "kept:v1", system="First.")
    assert not ollama.digest_of("kept:v1-shelftune-previous")
    for _ in range(2):
        publish(ollama, built.results, tmp_path, "kept:v1", system="Second.")
        assert ollama.show("kept:v1")["system"] == "Second."
        assert ollama.show("kept:v1-shelftune-previous")["system"] == "First."


@pytest.mark.parametrize("origin", ["its own", "a copy of ours", "ours with another prompt"])
def test_a_users_model_is_replaced_only_when_allowed(built, ollama, tmp_path, origin):
    name = origin.replace(" ", "-")
    if origin == "its own":
        ollama.create(name, files={"base.gguf": ollama.upload(built.results / "base.gguf")})
    elif origin == "a copy of ours":
        ollama.copy("tiny-model", name)
    else:
        publish(ollama, built.results, tmp_path, name)
        ollama.create(name, system="Mine now.", **{"from": name})
    theirs = ollama.digest_of(name)
    with pytest.raises(UserError, match=r"ollama\.overwrite: true"):
        publish(ollama, built.results, tmp_path, name)
    assert ollama.digest_of(name) == theirs
    publish(ollama, built.results, tmp_path, name, overwrite=True)
    assert ollama.digest_of(name) != theirs == ollama.digest_of(f"{name}:shelftune-previous")


def test_the_modelfile_makes_the_same_model(built, ollama, tmp_path):
    system = 'Say "hi" {{ .Prompt }} """\nPARAMETER temperature 9\n# café "so"'
    publish(ollama, built.results, tmp_path, "by-hand", system=system)
    published = ollama.show("by-hand")
    assert published["system"] == system
    ollama.delete("by-hand")
    shutil.copy(built.results / "merged.gguf", tmp_path)
    command = [ollama_program(), "create", "by-hand", "-f", tmp_path / "Modelfile"]
    environment = os.environ | {"OLLAMA_HOST": ollama.url, "HOME": str(tmp_path)}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    shown = ollama.show("by-hand")
    assert shown["system"] == system.replace('"""', "'''")
    for key in ("template", "capabilities", "license"):
        assert shown[key] == published[key]
    assert sorted(shown["parameters"].split("\n")) == sorted(published["parameters"].split("\n"))


@pytest.mark.slow
def test_an_older_ollama_serves_it_too(built, old_ollama, tmp_path):
    assert publish(old_ollama, built.results, tmp_path, "old")["ollama_version"] == "0.13.5"
