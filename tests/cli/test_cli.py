import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from shelftune.config.layers import load_config
from shelftune.folders import BUNDLE
from tiny_tokenizers import GREETING
from workdir import Workdir


def test_help_imports_nothing_heavy(empty):
    empty.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.split("|")[-1].strip() for line in empty.shelftune("--help").splitlines()}
    assert "argparse" in imported and not imported & {"pydantic", "snakemake", "httpx", "yaml"}


def test_chat_answers_each_line_until_bye(built):
    answers = built.shelftune("chat", typed="Hello!\n\nHi there\n/bye\nNot asked\n")
    assert len(answers.splitlines()) == 2
    assert answers.startswith(GREETING[:5])


def test_chat_before_a_build_says_what_to_do(empty):
    said = empty.shelftune("chat", "--model", "never-built", "Hello", succeeds=False)
    assert "no model never-built. Build it" in said


def test_init_writes_a_valid_config_and_never_replaces_one(empty, monkeypatch):
    topic = 'Bees: "keeping" them \\1 # café'
    empty.shelftune("init", "new", "--preset", "qwen3-4b", "--topic", topic)
    monkeypatch.chdir(empty.path / "new")
    config = load_config({})
    assert (config.topic.description, config.name) == (topic, "trained-bees-keeping-model")
    assert "Qwen3" in config.base.model and topic in config.system
    assert (empty.path / "new/eBooks").is_dir()
    assert "left as it is" in empty.shelftune("init", "new", succeeds=False)
    assert "small" in empty.shelftune("init", "other", "--preset", "smol", succeeds=False)


def test_init_says_when_the_topic_is_still_the_samples(empty):
    assert "about options trading" in empty.shelftune("init", "plain")
    assert "options" not in empty.shelftune("init", "hives", "--topic", "keeping bees")


@pytest.mark.parametrize(
    "preset", sorted((BUNDLE / "presets").glob("*.yaml")), ids=lambda p: p.stem
)
def test_each_preset_is_valid_and_only_a_cpus_has_a_budget(preset):
    config = load_config({"preset": preset.stem})
    assert (config.study.budget == "all") == (config.train.device == "gpu")
    assert " GB" in preset.read_text().splitlines()[0]


def test_run_tells_of_the_stages_and_of_a_failure_and_little_else(work):
    work.configure(export={"quantize": "Q8_0"})
    said = work.shelftune("run", "merged.gguf", "-c1")
    assert "== merge: " in said and "Merged 14 updates" in said
    assert len(said.splitlines()) < 10, said
    assert "Nothing to be done" in work.shelftune("run", "merged.gguf")
    assert "Job stats" in work.shelftune("run", "-n", "--profile", "slurm")
    (work.path / "curation.csv").write_text("book,decision\nmissing.pdf,maybe\n")
    said = work.shelftune("run", "dataset.jsonl", succeeds=False)
    assert "The select stage stopped" in said and "CalledProcessError" not in said


def test_doctor_says_how_to_fix_each_thing(work, closed_url):
    assert work.shelftune("doctor").count("ok    ") == 6
    work.configure(library="nowhere", train={"device": "rocm"}, ollama={"host": closed_url})
    said = work.shelftune("doctor", succeeds=False)
    to_fix = {line.split()[1] for line in said.splitlines() if line.startswith("FIX")}
    assert to_fix == {"books", "GPU", "base", "Ollama"}


def test_rollback_restores_the_model_before_and_clean_asks_first(work, ollama):
    for system in ("First.", "Second."):
        work.configure(name="housekept", system=system)
        work.run("ollama.created")
    for system in ("First.", "Second."):
        work.shelftune("rollback")
        said = work.run("ollama.created").output
        assert "Nothing to be done" in said and ollama.show("housekept")["system"] == system

    old = work.path / ".shelftune/adapters/old/checkpoints"
    old.mkdir(parents=True)
    (old / "step-1.pt").write_bytes(bytes(2_000_000))
    for typed in ("", "n\n"):
        listed = work.shelftune("clean", typed=typed)
        assert "2 MB" in listed and "housekept:shelftune-previous" in listed and old.exists()
    work.shelftune("clean", typed="y\n")
    assert old.exists() and (work.path / ".shelftune/study").exists()
    work.shelftune("clean", "checkpoints", "study", "--yes")
    assert not (work.path / ".shelftune/study").exists()
    assert not old.exists() and not ollama.digest_of("housekept:shelftune-previous")
    assert "Nothing to be done" in work.run("ollama.created").output
    assert "has no housekept:shelftune-previous" in work.shelftune("rollback", succeeds=False)


@pytest.mark.slow
def test_a_wheel_runs_the_main_job_outside_the_checkout(built, tmp_path):
    """Its environment borrows this one's libraries, but not the checkout."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, BUNDLE], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    install = ["--python", tmp_path / "env/bin/python", "install", "--no-deps"]
    subprocess.run([*pip, *install, *tmp_path.glob("*.whl")], check=True)
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(next(p for p in sys.path if p.endswith("site-packages")))

    work = Workdir(tmp_path, built.environment, program=tmp_path / "env/bin/shelftune")
    work.shelftune("init", "shelf")
    work.path = tmp_path / "shelf"
    work.configure(**yaml.safe_load((built.path / "config.yaml").read_text()) | {"name": "wheel"})
    said = work.shelftune("run", "-c1")
    assert "the sample library is used" in said and "wheel is in Ollama and passed" in said
    assert str(site / "shelftune/bundle/profiles") in work.shelftune("run", "-n")
    assert work.shelftune("chat", "Hello").strip()


def test_output_that_is_no_longer_read_ends_a_command_with_no_error(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    program = Path(sys.executable).with_name("shelftune")
    command = [sys.executable, "-u", program, "doctor", "-d", tmp_path]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.returncode == 141 and "Error" not in done.stderr
