"""What a build says of its plan and of its end."""

import re
import shlex
import signal
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from shelftune.folders import BUILD_FILE, BUNDLE
from shelftune.runtime.files import write_json
from shelftune.runtime.invocation import CALL, as_typed
from shelftune.workflow import ending, job
from shelftune.workflow.launch import stale_stages
from workdir import Installed, options_book


@pytest.mark.slow
def test_a_mistake_is_said_once_and_its_remedy_works_as_printed(empty, monkeypatch):
    empty.books.mkdir()
    (empty.books / "lessons.txt").write_text(options_book("first"))
    flags = ["--config", "select={require_review: true}", "topic=null"]
    paused = empty.shelftune("run", ".shelftune/cleared", *flags, succeeds=False)
    assert paused.count("awaits your review") == 1
    assert "memory" not in paused and "CalledProcessError" not in paused
    monkeypatch.chdir(empty.path)
    approved = empty.type(re.search(r"`([^`]+ run [^`]*approve[^`]*)`", paused)[1])
    assert "Approved" in approved and "== select" not in approved

    (empty.results / "corpus.txt").unlink()
    stale = stale_stages(["dataset.jsonl", "--config", "topic=null", "dataset={min_chars: 9}"])
    assert [(each.stage, str(each), each.certain) for each in stale] == [
        ("extract", "results/corpus.txt is missing", True),
        ("select", "only if extract gives a different result", False),
        ("dataset", "`dataset.min_chars` is 9, and was 1200", True),
    ]


def test_the_short_console_shows_an_error_that_no_stage_gave(empty, tmp_path):
    broken = Installed.copied(tmp_path / "broken")
    broken.file("extract/__main__.py").write_text("")
    said = broken.on(empty).shelftune("run", "manifest.json", "--latency-wait=0", succeeds=False)
    assert "MissingOutputException" in said and "results/manifest.json" in said


def test_an_unknown_target_and_a_key_set_twice_stop_the_build(empty):
    said = empty.shelftune("run", "merge.guf", succeeds=False)
    assert "merge.guf" in said and "--list-rules" in said
    (more := empty.path / "more.yaml").write_text("train: {epochs: 9}\ntrain: {log_steps: 3}")
    said = empty.run("--configfile", more, succeeds=False).output
    assert "more.yaml, line 2: `train` is set twice" in said


@pytest.mark.parametrize(
    ("code", "log", "kills", "said"),
    [
        (-signal.SIGKILL, "", 1, "killed for lack of memory"),
        (-signal.SIGKILL, "", 0, "ended by SIGKILL"),
        (-signal.SIGSEGV, "", 1, "ended by SIGSEGV"),
        (130, "", 1, "Stopped. Run the same command"),
        (1, "Traceback (most recent call last):", 1, "met a bug"),
        (1, "12:00:00 Error: No GPU.", 1, "error is above"),
    ],
)
def test_memory_is_blamed_only_when_it_ran_out(tmp_path, monkeypatch, code, log, kills, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "VMSTAT", Path("vmstat"))
    Path("vmstat").write_text("oom_kill 4\n")
    Path("logs").mkdir()
    write_json(BUILD_FILE, {})
    job.Ticket({}, {}, {}, {}, {}, {}, [], "").save("train")
    last = f"kill {code} $$" if code < 0 else f"exit {code}"
    script = f"echo oom_kill {4 + kills} > vmstat; echo '{log}' > logs/train.log; {last}"
    assert job.run_job("train", ["sh", "-c", script]) == code
    (account,) = ending.account(["study", "train"], ())
    assert said in account and ("memory" in account) == ("memory" in said)


def test_every_command_that_a_message_or_the_readme_suggests_is_a_real_one(empty):
    sources = [*BUNDLE.glob("scripts/**/*.py"), *BUNDLE.glob("rules/*.smk")]
    code = "\n".join(re.sub(r'(?s)""".*?"""|# .*?\n', "", path.read_text()) for path in sources)
    assert not re.findall(r"(?:`|: )snakemake [-\w]", code), "It fails outside the checkout."
    text = code + (BUNDLE / "README.md").read_text()
    found = re.findall(r"(?:`|: |^)shelftune ((?:[-\w./]+ ?)+?) *(?=[`#\n]|\.?\")", text, re.M)
    targets = set()
    for name, *words in map(str.split, found):
        assert (BUNDLE / f"scripts/shelftune/cli/{name}.py").exists(), name
        if name == "run":
            plain = takewhile(lambda word: word == "--forcerun" or word[0] != "-", words)
            targets |= set(plain) - {"--forcerun"}
    assert {"approve", "train", "ollama.created"} <= targets
    assert "approve" in empty.run("-n", *targets).planned


def test_a_suggested_command_names_the_program_the_folder_and_the_config(tmp_path, monkeypatch):
    (folder := tmp_path / "my books").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(CALL, "called_from", str(tmp_path))
    monkeypatch.setitem(CALL, "flags", "-C a=b")
    own, there = Path(sys.executable).with_name("shelftune"), shlex.quote(str(folder))
    assert as_typed("See `shelftune clean`, as shelftune ran. Then: shelftune run a.gguf.") == (
        f"See `{own} clean -d {there}`, as shelftune ran. Then: {own} run a.gguf -d {there} -C a=b."
    )
