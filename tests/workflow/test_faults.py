"""After each fault the last good model can be had, the cause is named, and a plain run finishes."""

import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager

import psutil
import pytest

from servers import installed, own_server, require, wait_until
from shelftune.models.source import fetch_model
from shelftune.ollama.client import Client
from shelftune.ollama.server import ollama_program
from shelftune.runtime.files import file_digest
from workdir import SHELFTUNE, SNAKEMAKE

pytestmark = pytest.mark.slow
STAGES = ["extract", "select", "dataset", "study", "train", "base_gguf", "lora_gguf", "patch_lora"]
STAGES += ["merge", "publish", "evaluate", "report"]
WEIGHTS = "adapter/adapter_model.safetensors"


def assert_a_good_model_remains(work, ollama, built):
    for name in ("merged.gguf", WEIGHTS):
        kept = work.path / ".shelftune/verified" / name
        assert file_digest(kept) == file_digest(built.results / name)
    assert ollama.digest_of("tiny-model") == built.read("ollama.created")["digest"]


def in_session(process):
    def is_ours(other):
        try:
            return os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False

    return list(filter(is_ours, psutil.process_iter()))


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_a_build_that_is_stopped_in_each_stage_ends_as_an_unbroken_one(work, built, ollama, how):
    for name in ("results", "logs", ".shelftune/adapters", ".shelftune/study", ".shelftune/books"):
        shutil.rmtree(work.path / name)
    stopped = set()
    while stopped != set(STAGES):
        with work.start() as process:
            started = (n for line in process.stdout for n in re.findall(r"^Job \d+: (\w+):", line))
            stage = next(name for name in started if name in set(STAGES) - stopped)
            wait_until((work.path / f"logs/{stage}.log").exists)
            if how == "Ctrl-C":
                os.killpg(process.pid, signal.SIGINT)
            else:
                process.kill()  # Snakemake alone. Its stage must notice.
            process.communicate()
        wait_until(lambda: not in_session(process), 20)
        stopped.add(stage)
        assert_a_good_model_remains(work, ollama, built)
    work.run()
    assert file_digest(work.results / "merged.gguf") == file_digest(built.results / "merged.gguf")
    assert not list(work.results.glob(".*.partial"))
    assert "Nothing to be done" in work.run().output


@pytest.mark.parametrize(
    ("stage", "change", "limit"),
    [
        ("train", {"train": {"rank": 32, "checkpoint_seconds": 0}}, 800_000),
        ("merge", {"export": {"quantize": "Q8_0"}}, 300_000),
    ],
)
def test_a_full_disk_is_named(work, built, ollama, stage, change, limit):
    """A limit on a file's size fails a write as a full disk does, and needs no root."""
    work.configure(**change)
    work.wrapper = (*installed("prlimit"), f"--fsize={limit}")
    output = work.run("ollama.created", succeeds=False).output
    assert "Free some disk space" in output.rpartition(f"The {stage} stage stopped")[2]
    assert not list(work.path.rglob("*.partial"))
    assert_a_good_model_remains(work, ollama, built)
    work.wrapper = ()
    assert {stage, "publish"} <= work.run("ollama.created").ran


def test_a_disk_that_is_full_from_the_start_is_named(empty):
    require(os.getuid() == 0, "root, to mount a small disk")
    script = 'mount -t tmpfs -o size=64k none "$0" && cd "$0" && { cat /dev/zero >full; "$@"; }'
    for command in ([SHELFTUNE, "run"], [SHELFTUNE, "plan"], [SNAKEMAKE, "-s", empty.snakefile]):
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", script, empty.path, *command],
            env=os.environ | empty.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode and "Traceback" not in done.stderr, done.stderr
        assert "Free some disk space" in done.stderr


def test_a_server_with_a_full_disk_is_named(work, tmp_path):
    (limited := tmp_path / "limited").write_text(
        f'#!/bin/sh\nulimit -f 600; exec {ollama_program()} "$@"'
    )
    limited.chmod(0o755)
    with own_server(tmp_path, limited) as url:
        work.environment["OLLAMA_HOST"] = url
        output = work.run("ollama.created", succeeds=False).output
        assert "free disk space" in output.rpartition("The publish stage stopped")[2]
    with own_server(tmp_path) as url:
        work.environment["OLLAMA_HOST"] = url
        assert work.run("ollama.created").ran == {"publish"}


@contextmanager
def dropping_one_upload(url):
    """Stands before a real server, and hangs up in the first upload as a restart would."""
    uploads = []

    def pump(source, target):
        with source, target:
            try:
                while block := source.recv(1 << 16):
                    if block.startswith(b"POST /api/blobs"):
                        uploads.append(block)
                        if len(uploads) == 1:
                            break
                    target.sendall(block)
                target.shutdown(socket.SHUT_RDWR)
                source.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def serve():
        while True:
            try:
                near = listener.accept()[0]
            except OSError:
                return
            far = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
            for ends in ((near, far), (far.dup(), near.dup())):
                threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", uploads
        listener.shutdown(socket.SHUT_RDWR)


def test_a_cut_upload_is_sent_again_and_a_whole_one_never(work, tmp_path):
    with own_server(tmp_path) as url, dropping_one_upload(url) as (front, uploads):
        work.environment["OLLAMA_HOST"] = front
        output = work.run("ollama.created", succeeds=False).output
        assert "did not answer" in output.rpartition("The publish stage stopped")[2]
        assert not Client(url).digest_of("tiny-model")
        assert work.run("ollama.created").ran == {"publish"}
        work.configure(system="Another.")
        assert work.run("ollama.created").ran == {"publish"}
    merged = file_digest(work.results / "merged.gguf").encode()
    assert sum(merged in request for request in uploads) == 2


def test_cache_entries_that_were_cut_short_are_made_again(work, built):
    shutil.rmtree(work.path / ".shelftune/adapters")
    for name in ("books", "study", "evaluate", "digests"):
        entries = [path for path in (work.path / ".shelftune" / name).rglob("*") if path.is_file()]
        assert entries
        for path in entries:
            os.truncate(path, path.stat().st_size // 2)
    work.run("--forceall")
    assert file_digest(work.results / "merged.gguf") == file_digest(built.results / "merged.gguf")


def test_a_cached_base_needs_no_network_and_a_cut_one_is_fetched_again(empty, tmp_path, closed_url):
    model = fetch_model("HuggingFaceTB/SmolLM2-135M-Instruct", None, "base.model")
    cached = model.folder.parents[1]
    copy = shutil.copytree(cached, tmp_path / "hub" / cached.name, symlinks=True)
    online = empty.environment | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    empty.environment = online | {"HF_ENDPOINT": closed_url}
    empty.configure(study={"teacher": model.name})
    assert {"base", "teacher", "base_gguf"} == empty.run("base.gguf", "teacher.json").ran

    (weights,) = copy.glob("snapshots/*/model.safetensors")
    if not weights.resolve().is_relative_to(tmp_path):
        weights.unlink()
        shutil.copyfile(model.folder / weights.name, weights)
    os.truncate(weights, 10**6)
    output = empty.run("base.json", "--forcerun", "base", succeeds=False).output
    assert "is damaged" in output and "the network" in output
    empty.environment = online
    empty.run("base.json")
    assert file_digest(weights) == file_digest(model.folder / weights.name)


def test_a_second_build_is_refused_and_another_folder_shares_the_cache(work, tmp_path):
    work.environment["SHELFTUNE_CACHE"] = str(tmp_path / "shared")
    work.configure(train={"epochs": 12, "log_steps": 1})
    other = work.copy(tmp_path / "other")
    with work.start("adapter") as first, other.start("adapter") as beside:
        next(line for line in first.stdout if "step 1/" in line)
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            assert "Another build is running" in work.run(succeeds=False).output
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        for process in (first, beside):
            output = process.communicate()[0]
            assert process.returncode == 0, output
    assert file_digest(work.results / WEIGHTS) == file_digest(other.results / WEIGHTS)
