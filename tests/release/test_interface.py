"""What the user docs of each release show must keep working."""

import ast
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import pytest
import yaml

from shelftune.config.layers import load_config


def manual(release):
    return "".join(path.read_text() for path in sorted(release.path.glob("docs/*.md")))


def documented_names(release):
    """Those that an example imports, and those in the table of docs/api.md."""
    for module, names in re.findall(r"^from (shelftune[\w.]+) import (.+)", manual(release), re.M):
        yield from ((module, name) for name in names.split(", "))
    module, table = None, release.path / "docs/api.md"
    text = table.read_text() if table.exists() else ""
    for found, name in re.findall(r"^\| (?:`(shelftune[\w.]+)` )?\| `(\w+)` \|", text, re.M):
        yield (module := found or module), name


def test_each_documented_name_is_there_and_takes_the_same_arguments(release):
    names = set(documented_names(release))
    assert len(names) > 5
    for module, name in names:
        now = getattr(import_module(module), name)
        source = release.path.joinpath("scripts", *module.split(".")).with_suffix(".py")
        for node in ast.parse(source.read_text()).body:
            if isinstance(node, ast.FunctionDef) and node.name == name:
                positional = [argument.arg for argument in node.args.args]
                named = {argument.arg: None for argument in node.args.kwonlyargs}
                bound = inspect.signature(now).bind(*positional, **named).arguments
                assert [bound[argument] for argument in positional] == positional


def printed_by(release, code):
    environment = os.environ | {"PYTHONPATH": str(release.path / "scripts")} if release else None
    return json.loads(subprocess.check_output([sys.executable, "-Pc", code], env=environment))


def test_each_command_keeps_its_flags(release):
    code = (
        "import json\n"
        "try: from shelftune.cli.entry import _parser\n"
        "except ImportError: from shelftune.cli import _parser\n"
        "(commands,) = _parser()._subparsers._group_actions\n"
        "print(json.dumps({name: list(parser._option_string_actions)"
        " for name, parser in commands.choices.items()}))"
    )
    then, now = printed_by(release, code), printed_by(None, code)
    assert "--profile" in then["run"]
    assert all(set(flags) <= set(now[command]) for command, flags in then.items())


def test_each_config_key_preset_and_example_is_accepted(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (
        "from shelftune.config.layers import load_config; print(load_config({}).model_dump_json())"
    )
    examples = re.findall(r"```yaml\n(.*?)```", manual(release), re.DOTALL)
    presets = sorted(release.path.glob("presets/*.yaml"))
    assert examples and presets
    files = [path.read_text() for path in [release.path / "config.yaml", *presets]]
    for text in [yaml.safe_dump(printed_by(release, code)), *examples, *files]:
        (tmp_path / "config.yaml").write_text(text)
        load_config({})
    assert all(load_config({"preset": path.stem}).preset == path.stem for path in presets)


@pytest.mark.slow
def test_each_rule_and_target_is_still_there(release, empty):
    def rules(work):
        listed = work.run("--list-rules").output.splitlines()
        return {line for line in listed if re.fullmatch(r"[\w./]+", line)}

    then = rules(release.on(empty))
    assert {"train", "merged.gguf", "relevant/report.csv"} <= then <= rules(empty)


@pytest.mark.slow
def test_its_example_of_a_module_runs_with_its_profile(release, empty):
    page = (release.path / "docs/workflow.md").read_text()
    work = replace(empty, snakefile=empty.path / "Snakefile")
    work.snakefile.write_text(page.partition("```python\n")[2].partition("```")[0])
    shutil.copytree(release.path / "profiles", work.path / "profiles")
    assert "books_dataset" in work.run("rows.txt").ran
    assert (work.path / "rows.txt").read_text().split()[0] == "1"
    assert "Nothing to be done" in work.run("rows.txt").output
