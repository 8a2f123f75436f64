"""The workflow through a real sshd, with a remote folder that shares nothing with the build's."""

import os
import signal
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest

from servers import sshd, wait_until
from shelftune.files import file_digest
from shelftune.folders import BUNDLE
from workdir import Installed

pytestmark = pytest.mark.slow
PROFILE = ["--profile", BUNDLE / "profiles/ssh"]
WEIGHTS = "adapter/adapter_model.safetensors"


def python_without_shelftune(folder):
    """A box has the libraries, and of shelftune only the code that it is sent."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "shelftune" not in path.name:
            (site / path.name).symlink_to(path)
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


def test_the_gpu_rules_run_there_without_the_books(work, box, tmp_path):
    folder, _ = box
    (ours := folder / "our [folder] $x").mkdir()
    (ours / "notes.txt").write_text("The user's own.")
    work.configure(study={"budget": 5000})
    here = work.copy(tmp_path / "here")
    assert "but this run studies and trains here" in here.run("adapter").output

    outcome = work.run("ollama.created", *PROFILE)
    assert {"study", "train", "publish"} <= outcome.ran and "Trained " in outcome.output
    assert file_digest(work.results / WEIGHTS) == file_digest(here.results / WEIGHTS)
    assert list(ours.glob("work-*/.shelftune/adapters/*/adapter"))
    assert not [path for path in folder.rglob("*") if path.suffix in (".epub", ".pdf")]
    assert (ours / "notes.txt").exists() and (folder / "hub").is_dir()
    assert set((folder / "entered").read_text().split()) == {"sh", "rsync"}
    assert "Nothing to be done" in work.run("ollama.created").output


def test_a_job_outlives_its_connection_and_its_build(work, box):
    folder, daemon = box
    work.configure(train={"epochs": 50, "log_steps": 10})
    with work.start("adapter", *PROFILE) as process:
        next(line for line in process.stdout if "step 10/" in line)
        for session in daemon.children():
            for part in [*session.children(recursive=True), session]:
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
    upgrade.file("rehearsal/systems.yaml").write_text(
        "{plain: [Be kind.], with_tools: [Be quick.]}"
    )
    assert "Trained " in upgrade.on(work).run("adapter", *PROFILE).output
    assert file_digest(work.results / WEIGHTS) != weights


def test_an_error_there_is_said_here(work, box):
    work.configure(train={"learning_rate": 1e30})
    output = work.run("adapter", *PROFILE, succeeds=False).output
    assert "not finite" in output.rpartition("The train stage stopped. On ")[2]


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
