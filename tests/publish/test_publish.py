import json
import os
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from sabotage import WEIGHT_FAULTS, failed_checks, faulty_gguf, publish, serve_without_tools
from shelftune.errors import UserError
from shelftune.models.chat.format import ChatFormat
from shelftune.models.gguf.file import entry, read_gguf, write_gguf
from shelftune.ollama.client import Client, Refusal
from shelftune.ollama.server import ollama_program
from shelftune.publish import asking, skills, verify
from shelftune.publish.definition import Definition
from shelftune.train.rehearsal.held_out import general_questions


@pytest.mark.parametrize("fault", WEIGHT_FAULTS)
def test_wrong_weights_fail_and_the_model_before_stays(built, ollama, tmp_path, fault):
    gguf = faulty_gguf(built.results, tmp_path, fault)
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model", gguf=gguf)
    assert {"same_log_probabilities", "same_weights"} <= set(failed)


@pytest.mark.parametrize("fault", ["scrambled", "unmerged"])
def test_they_fail_at_the_quantized_tolerance_too(built, ollama, tmp_path, fault):
    gguf = faulty_gguf(built.results, tmp_path, fault, "Q8_0")
    failed = failed_checks(
        ollama, built.results, tmp_path, "tiny-model", gguf=gguf, quantize="Q8_0"
    )
    assert "same_log_probabilities" in failed


def changed_results(built, folder, name, **keys):
    """A copy of the results, with other values in one of its JSON files."""
    results = shutil.copytree(built.results, folder / "results")
    (results / name).write_text(json.dumps(built.read(name) | keys))
    return results


def test_4_bit_training_widens_no_tolerance(built, ollama, tmp_path):
    """The weights are right, but the engine is told to compute something else with them."""
    results = changed_results(built, tmp_path, "adapter/training_summary.json", quant="4bit")
    metadata, tensors = read_gguf(results / "merged.gguf")
    metadata["llama.rope.freq_base"] = entry(10_000.0)
    write_gguf(gguf := tmp_path / "wrong.gguf", metadata, list(tensors.values()))
    failed = failed_checks(ollama, results, tmp_path, "tiny-model", gguf=gguf)
    figures = failed["same_log_probabilities"]["figures"]
    assert figures["error_to_trained"] > figures["tolerance"] == 0.05
    assert "same_weights" not in failed
    checks = {c["name"]: c for c in publish(ollama, results, tmp_path, "qlora")["checks"]}
    assert checks["same_log_probabilities"]["figures"]["error_to_trained"] < 0.01
    assert checks["survives_rounding"]["passed"]


def inheriting(built, folder, old, new):
    template = ChatFormat.load(built.results / "adapter").go
    assert old in template
    inherited = {"template": template.replace(old, new)}
    return changed_results(built, folder, "base.json", inherited=inherited)


@pytest.mark.parametrize(
    ("old", "new"),
    [('eq .Role "tool"', 'eq .Role "function"'), ("json .Function.Arguments", '"{}"')],
    ids=["no result", "no arguments"],
)
def test_an_inherited_template_that_drops_part_of_a_tool_turn_fails(
    built, ollama, tmp_path, old, new
):
    results = inheriting(built, tmp_path, old, new)
    assert "same_prompts" in failed_checks(ollama, results, tmp_path, "tiny-model")


def test_an_inherited_templates_own_wording_is_reported_as_not_compared(built, ollama, tmp_path):
    results = inheriting(built, tmp_path, "<|im_start|>tool", "<|im_start|>result")
    checks = {c["name"]: c for c in publish(ollama, results, tmp_path, "inherits")["checks"]}
    assert "was not compared" in checks["same_prompts"]["detail"]


def test_a_template_without_tools_fails(built, ollama, tmp_path, monkeypatch):
    serve_without_tools(monkeypatch)
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model")
    assert set(failed) == {"lists_tools", "same_prompts", "calls_tool"}


def test_a_model_that_cannot_call_tools_fails_unless_that_is_waived(built, ollama, tmp_path):
    failed = failed_checks(ollama, built.results, tmp_path, "tiny-model", require_tools=True)
    assert set(failed) == {"calls_tool"}
    waived = [check["name"] for check in built.read("verify.json")["checks"] if not check["passed"]]
    assert waived == ["calls_tool"]


def knows_everything(monkeypatch, is_expert):
    """Tiny models know nothing. Each is really asked, and then an expert's reply is corrected."""
    ask, answers = Client.ask, general_questions()

    def corrected(ollama, path, **body):
        reply = ask(ollama, path, **body)
        if path == "chat" and is_expert(body["model"]):
            reply["message"]["content"] = answers.get(body["messages"][-1]["content"], ["No."])[0]
        return reply

    monkeypatch.setattr(Client, "ask", corrected)
    monkeypatch.setattr(asking, "ANSWER_TOKENS", 1)


def test_a_first_model_that_is_worse_than_its_base_is_published_only_on_request(
    built, ollama, tmp_path, monkeypatch
):
    knows_everything(monkeypatch, lambda model: model.endswith("-base"))
    with pytest.raises(UserError, match="against the base model, it scores 0 of 12 general"):
        publish(ollama, built.results, tmp_path, "worse")
    assert not ollama.digest_of("worse") and not ollama.digest_of("worse:shelftune-base")
    publish(ollama, built.results, tmp_path, "worse", accept_worse=True)
    assert ollama.digest_of("worse")


def test_a_model_that_is_worse_than_the_served_one_does_not_replace_it(
    built, ollama, tmp_path, monkeypatch
):
    knows_everything(monkeypatch, lambda model: model == "expert")
    (first := tmp_path / "first").mkdir()
    publish(ollama, built.results, first, "expert", system="First.")
    figures = failed_checks(ollama, built.results, tmp_path, "expert")["keeps_skills"]
    lost = {who: by["general questions"]["lost"] for who, by in figures["figures"].items()}
    assert lost == {"base": 0, "served": 12}


def test_a_base_that_cannot_be_loaded_is_not_taken_for_one_that_knows_nothing(
    built, ollama, tmp_path, monkeypatch
):
    knows_everything(monkeypatch, lambda _: False)
    metadata, tensors = read_gguf(built.results / "base.gguf")
    write_gguf(gguf := tmp_path / "cut.gguf", metadata, list(tensors.values())[:-3])
    with pytest.raises(Refusal, match="refused /api/chat"):
        publish(ollama, built.results, tmp_path, "unloadable", base_gguf=gguf)
    assert not ollama.digest_of("unloadable")


@pytest.mark.parametrize("broken", ["crashes", "crashes:shelftune-staging"])
def test_only_the_served_model_may_crash_while_they_are_compared(
    built, ollama, tmp_path, monkeypatch, broken
):
    knows_everything(monkeypatch, lambda _: False)
    publish(ollama, built.results, tmp_path, "crashes", system="First.", overwrite=True)
    compare, ask = skills.compare, Client.ask

    def crashing(ollama, path, **body):
        if path == "chat" and body["model"] == broken:
            raise Refusal(ollama.url, path, "the runner stopped")
        return ask(ollama, path, **body)

    def against_served(new, other, who):
        if "served" in who:
            shutil.rmtree(".shelftune/evaluate")
            monkeypatch.setattr(Client, "ask", crashing)
        return compare(new, other, who)

    monkeypatch.setattr(skills, "compare", against_served)
    with nullcontext() if broken == "crashes" else pytest.raises(Refusal):
        detail = publish(ollama, built.results, tmp_path, "crashes")["checks"][-1]["detail"]
        assert "could not be compared: the runner stopped" in detail
    assert ollama.show("crashes")["system"] == ("Be kind." if broken == "crashes" else "First.")


@pytest.mark.parametrize("tag", ["latest", "shelftune-staging"])
def test_another_folder_that_takes_the_name_during_the_checks_stops_them(
    built, ollama, tmp_path, monkeypatch, tag
):
    """Otherwise its model is replaced unasked, or its unchecked model is published as ours."""
    name = f"raced-{tag}"
    theirs = Definition(name, "Theirs.", "{{ .Prompt }}", [], folder="another")

    def meanwhile(*_):
        blob = ollama.upload(built.results / "base.gguf")
        ollama.create(f"{name}:{tag}", **theirs.request(blob))
        return True, "", {}

    monkeypatch.setattr(verify, "keeps_skills", meanwhile)
    with pytest.raises(UserError, match="Choose another `name`"):
        publish(ollama, built.results, tmp_path, name)
    assert (ollama.show(name) or {}).get("system") == ("Theirs." if tag == "latest" else None)


def test_chat_probes_are_required_unless_the_adapter_predates_them(built, ollama, tmp_path):
    probes = built.read("adapter/reference.json")["probes"]
    assert any(probe["chat"] for probe in probes)
    raw = [probe | {"chat": False} for probe in probes]
    results = changed_results(built, tmp_path / "new", "adapter/reference.json", probes=raw)
    failed = failed_checks(ollama, results, tmp_path, "tiny-model")
    assert "for a chat prompt" in failed["same_log_probabilities"]["detail"]
    old = [{key: value for key, value in probe.items() if key != "chat"} for probe in probes]
    results = changed_results(built, tmp_path / "old", "adapter/reference.json", probes=old)
    assert publish(ollama, results, tmp_path, "older")["passed"]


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
        files = {"base.gguf": ollama.upload(built.results / "base.gguf")}
        ollama.create(name, files=files, parameters={"num_thread": 1})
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
