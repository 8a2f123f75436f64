"""The workflow through a real sshd, with a remote folder that shares nothing with the build's."""

import os
import shutil
import signal
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from servers import sshd, wait_until, watched
from shelftune.folders import BUNDLE
from shelftune.runtime.files import file_digest
from workdir import Installed
from worker_packages import worker_packages

pytestmark = pytest.mark.slow
PROFILE = ["--profile", BUNDLE / "profiles/ssh"]
WEIGHTS = "adapter/adapter_model.safetensors"


def python_without_shelftune(folder):
    """A box has what envs/worker.txt needs, and of shelftune only the code that it is sent."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    files = (file for package in worker_packages().values() for file in package.files)
    for name in {file.parts[0] for file in files} - {"..", "__pycache__"}:
        (site / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    return str(folder / "bin/python")


@pytest.fixture
def box(work, tmp_path):
    (folder := tmp_path / "box").mkdir()
    prefix = folder / "container"
    prefix.write_text(f'#!/bin/sh\necho "$1" >> {folder}/entered\nexec "$@"\n')
    prefix.chmod(0o755)
    with sshd(folder) as (daemon, keys):
        settings = {"folder": "~/our [folder] $x", "cache": "~/hub", "prefix": str(prefix)}
        work.configure(ssh=keys | settings | {"python": python_without_shelftune(tmp_path / "env")})
        yield folder, psutil.Process(daemon.pid)


def in_hub_cache(cache, files):
    """As if the model had been downloaded there."""
    (model := cache / "models--tests--tiny").joinpath("refs").mkdir(parents=True)
    (model / "refs/main").write_text(commit := "a" * 40)
    (snapshot := model / "snapshots" / commit).mkdir(parents=True)
    for file in files:
        shutil.copy(file, snapshot)


def test_a_build_from_a_hub_base_sends_no_weights_and_no_books(work, box, tiny_base, tmp_path):
    """This machine has the base's settings alone, and no hub. Its way to Ollama is watched too."""
    folder, _ = box
    (ours := folder / "our [folder] $x").mkdir()
    (ours / "notes.txt").write_text("The user's own.")
    work.configure(study={"budget": 5000})
    here = work.copy(tmp_path / "here")
    here.configure(ssh={"ollama": "none"})
    assert "but this run studies and trains here" in here.run("adapter").output

    in_hub_cache(folder / "hub", tiny_base.folder.iterdir())
    in_hub_cache(tmp_path / "hub", tiny_base.folder.glob("*.json"))
    work.environment |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    for reranker in Path(HF_HUB_CACHE).glob("models--cross-encoder--*"):
        (tmp_path / "hub" / reranker.name).symlink_to(reranker)
    for made in (work.results, work.path / ".shelftune/evaluate"):
        shutil.rmtree(made)
    with watched(work.environment["OLLAMA_HOST"]) as (front, requests):
        ssh = {"ollama": work.environment["OLLAMA_HOST"]}
        trial = {"enabled": True, "steps": 10}
        work.configure(base={"model": "tests/tiny"}, ollama={"host": front}, ssh=ssh, trial=trial)
        outcome = work.run(*PROFILE)
        assert {"trial_train", "trial", "study", "train", "publish", "report"} <= outcome.ran
        assert outcome.output.index("In the trial, train") < outcome.output.index("Rule: study)")
        assert b"POST /api/chat" in requests and b"/api/blobs" not in requests
        assert not list(work.path.rglob("*.gguf")) and not list(ours.glob("model-*"))
        assert not list((tmp_path / "hub/models--tests--tiny").rglob("*.safetensors"))
        assert file_digest(work.results / WEIGHTS) == file_digest(here.results / WEIGHTS)
        assert work.read("verify.json")["passed"] and work.read("ollama.created")["host"] == front

        fetched = work.run("all", "merged.gguf")
        assert fetched.ran == {"merge"} and "Merged" not in fetched.output
    merged = file_digest(work.results / "merged.gguf")
    assert (work.results / "merged.gguf.sha256").read_text() == f"{merged}  merged.gguf\n"
    assert merged in (work.results / "report.html").read_text()
    assert list(ours.glob("work-*/.shelftune/adapters/*/adapter"))
    assert not [path for path in folder.rglob("*") if path.suffix in (".epub", ".pdf")]
    assert (ours / "notes.txt").exists()
    assert set((folder / "entered").read_text().split()) == {"sh", "rsync"}


def test_the_boxs_ollama_is_reached_through_ssh_and_a_rollback_lasts(work, box, ollama, tmp_path):
    folder, _ = box
    work.environment["OLLAMA_HOST"] = ""
    work.configure(name="tunnelled", ssh={"ollama": ollama.url})
    for system in ("First.", "Second."):
        work.configure(system=system)
        work.run("ollama.created", *PROFILE)
    assert work.read("ollama.created")["host"].startswith("ssh://")
    work.shelftune("rollback")

    work.path = work.path.rename(tmp_path / "moved")
    (work.results / "verify.json").unlink()
    assert {"publish", "evaluate", "report"} <= work.run(*PROFILE).ran
    assert ollama.show("tunnelled")["system"] == "First."
    assert work.read("eval.json")["digest"] == ollama.digest_of("tunnelled:shelftune-rolled-back")
    assert "tunnelled is rolled back" in (work.results / "report.html").read_text()
    assert len(list(folder.glob("*/work-*"))) == 1
    assert "Nothing to be done" in work.run(*PROFILE).output


def test_a_job_outlives_its_connection_and_its_build(work, box):
    folder, daemon = box
    work.configure(train={"epochs": 50, "log_steps": 10})
    with work.start("adapter", *PROFILE) as process:
        next(line for line in process.stdout if "step 10/" in line)
        for part in daemon.children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # one part's end can end another
                part.kill()
        next(line for line in process.stdout if "dropped" in line)
        next(line for line in process.stdout if "Training: " in line)
        os.killpg(process.pid, signal.SIGKILL)
    (job,) = folder.glob("*/work-*/jobs/*")
    assert not (job / "status").exists()

    output = work.run("adapter", *PROFILE).output
    assert "Picking up the train job" in output and "Resuming" not in output
    assert (work.results / WEIGHTS).exists()
    wait_until(lambda: not job.exists())


def test_a_forced_run_and_new_rehearsal_data_train_there_again(work, box, tmp_path):
    work.configure(train={"max_steps": 3})
    assert "Trained " in work.run("adapter", *PROFILE).output
    weights = file_digest(work.results / WEIGHTS)
    (work.results / WEIGHTS).unlink()
    assert "already trained" in work.run("adapter", *PROFILE).output
    assert "Trained " in work.run("adapter", *PROFILE, "--forcerun", "train").output

    upgrade = Installed.copied(tmp_path / "upgrade")
    upgrade.file("train/rehearsal/systems.yaml").write_text(
        "{plain: [Be kind.], with_tools: [Be quick.]}"
    )
    upgraded = upgrade.on(work)
    assert "retrain=true" in upgraded.run("adapter", *PROFILE, succeeds=False).output
    assert file_digest(work.results / WEIGHTS) == weights
    assert "Trained " in upgraded.run("adapter", *PROFILE, "--config", "retrain=true").output
    assert file_digest(work.results / WEIGHTS) != weights


def test_an_error_there_is_said_here_and_a_failed_checks_figures_come_back(work, box, ollama):
    """The base is a folder of this machine's, so it is sent."""
    before = ollama.digest_of("tiny-model")
    work.configure(ollama={"require_tools": True})
    output = work.run("ollama.created", *PROFILE, succeeds=False).output
    said = output.rpartition("The publish stage stopped. On ")[2]
    assert "calls_tool" in said and "figures are in results/verify.failed.json" in said
    failed = [check for check in work.read("verify.failed.json")["checks"] if not check["passed"]]
    assert [check["name"] for check in failed] == ["calls_tool"]
    assert ollama.digest_of("tiny-model") == before


def test_an_unknown_host_key_stops_the_build_before_anything_is_lost(work, box):
    folder, _ = box
    (folder / "known_hosts").write_text("")
    work.configure(train={"seed": 3})
    assert "check the fingerprint" in work.run(*PROFILE, succeeds=False).output
    assert (work.results / WEIGHTS).exists() and not (folder / "entered").exists()


def test_the_blob_of_the_boxs_ollama_is_fetched(work, box, ollama):
    ollama.create("on-the-box", files={"base.gguf": ollama.upload(work.results / "base.gguf")})
    original = file_digest(work.results / "base.gguf")
    work.configure(base={"ollama": "on-the-box"})
    work.run("base.gguf", *PROFILE)
    assert (work.results / "base.gguf").resolve().parent == work.path / ".shelftune/blobs"
    assert file_digest(work.results / "base.gguf") == original
