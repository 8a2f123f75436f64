"""What a program that was written against the first release may use."""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from shelftune.config.layers import load_config
from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.digests import _parsed_digest
from shelftune.files import digest
from shelftune.moved import MOVED
from shelftune.train.store import first_release
from shelftune.workflow.records import default_keys

DOCUMENTED = {
    "shelftune.evaluate.knowledge": ["measure_recall"],
    "shelftune.evaluate.questions": ["read_questions"],
    "shelftune.extract.manifest": ["load_book"],
    "shelftune.ollama.server": ["connect"],
    "shelftune.select.passage": ["selections", "read_passages"],
}

GONE = {f"shelftune.encoding:{name}" for name in ("MARKS", "COMMON", "SAMPLE_BYTES", "STRAY_BYTE")}
GONE |= {"shelftune.extract.readers.csv:Row"}
"""Undocumented parts of the decoder and the CSV sniffer that were replaced, not moved."""


def modules(release):
    for path in sorted(release.file("").rglob("*.py")):
        parts = path.relative_to(release.path / "scripts").with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), path.read_text()


def public_names(source):
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        for target in getattr(node, "targets", [getattr(node, "target", None)]):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


def python_of(release, *arguments):
    environment = os.environ | {"PYTHONPATH": str(release.path / "scripts")} if release else None
    command = [sys.executable, "-P", *arguments]
    return json.loads(subprocess.check_output(command, env=environment))


def test_every_public_name_resolves(release):
    lost = []
    for name, source in modules(release):
        module = import_module(name)
        public = [found for found in public_names(source) if not found.startswith("_")]
        lost += [f"{name}:{found}" for found in public if not hasattr(module, found)]
    assert set(lost) == GONE, "A name that has moved needs a row in moved.txt."


def test_every_row_of_the_table_leads_somewhere():
    for target in MOVED.values():
        module, _, name = target.partition(":")
        assert hasattr(import_module(module), name or "__name__"), target


def test_the_documented_functions_take_the_same_arguments(release):
    for name, source in modules(release):
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef) and node.name in DOCUMENTED.get(name, ()):
                signature = inspect.signature(getattr(import_module(name), node.name))
                positional = [argument.arg for argument in node.args.args]
                named = {argument.arg: None for argument in node.args.kwonlyargs}
                bound = signature.bind(*positional, **named).arguments
                assert [bound[argument] for argument in positional] == positional


@pytest.mark.slow
def test_every_entry_and_command_takes_its_flags_and_needs_no_more(release):
    stages = [
        name for name, source in modules(release) if re.search(r"^ +run_stage\(", source, re.M)
    ]
    entries = [name.removesuffix(".__main__") for name in stages] + ["shelftune.cli"]
    script = Path(__file__).with_name("offered.py")
    then, now = python_of(release, script, *entries), python_of(None, script, *entries)
    assert {"shelftune.train", "shelftune.export.merge", "shelftune.cli chat"} <= set(then)
    for entry, flags in then.items():
        assert set(flags) <= set(now[entry]), entry
        assert all(flags.get(flag) for flag, needed in now[entry].items() if needed), entry


def test_an_old_path_runs_as_a_module():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shelftune.study.course"], capture_output=True
    )
    assert done.returncode == 0 and b"shelftune.study.recipe" in done.stderr


def test_every_config_key_preset_and_example_is_accepted(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump = "from shelftune.config.schema import Config; print(Config().model_dump_json())"
    keys = python_of(release, "-c", dump)
    assert Config.model_validate(keys).model_dump() == Config().model_dump()
    pages = "".join(path.read_text() for path in release.path.glob("docs/*.md"))
    examples = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    presets = sorted(release.path.glob("presets/*.yaml"))
    assert examples and presets
    for text in [
        *examples,
        *(path.read_text() for path in [release.path / "config.yaml", *presets]),
    ]:
        Config.model_validate(yaml.safe_load(text))
    assert [load_config({"preset": path.stem}).preset for path in presets] == [
        path.stem for path in presets
    ]


@pytest.mark.slow
def test_every_rule_and_target_is_still_there(release, empty):
    def rules(work):
        listed = work.run("--list-rules").output.splitlines()
        return {line for line in listed if re.fullmatch(r"[\w./]+", line)}

    then = rules(release.on(empty))
    assert {"train", "merged.gguf", "relevant/report.csv"} <= then <= rules(empty)


def test_what_the_store_knows_of_the_release_is_true(release):
    known = dict(first_release())
    asked = (
        "import json; from shelftune.config.model import Train\n"
        "from shelftune.chat.catalogue import compose, formats\n"
        "print(json.dumps([list(Train().recipe()), [vars(compose(n)) for n in formats()]]))"
    )
    keys, chats = python_of(release, "-c", asked)
    assert known.pop("hyperparameters") == keys
    presets = {
        path.stem: yaml.safe_load(path.read_text()) for path in release.path.glob("presets/*")
    }
    assert known.pop("presets") == {
        name: {key: value for key, value in preset["train"].items() if key in keys}
        for name, preset in presets.items()
    }
    assert known.pop("chat format") == [digest(c["jinja"], c["ends"], c["skips"]) for c in chats]
    assert known.pop("chat format as served") == [digest(c["go"], c["stops"]) for c in chats]
    assert known == {name: [digest([_parsed_digest(release.file(name))])] for name in known}


def test_a_later_train_key_keeps_its_default():
    """At its default a key is no part of a stored run's name, so another would go unnoticed."""
    later = Train().hyperparameters().keys() - first_release()["hyperparameters"]
    as_released = {"adam_beta1": 0.9, "loraplus_ratio": 1}  # torch's own, and one rate for all
    not_off = {key: value for key in later if (value := default_keys()[f"train.{key}"])}
    assert not_off == as_released, "A default must mean off, or train as the release did."
