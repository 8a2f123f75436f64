"""The workflow through a real single-node Slurm."""

import re
import shutil
import subprocess

import pytest

from servers import slurm, wait_until
from shelftune.folders import BUNDLE
from shelftune.runtime.files import file_digest
from shelftune.workflow.cluster import THREADS

pytestmark = pytest.mark.slow
PROFILE = ["--profile", BUNDLE / "profiles/slurm", "--slurm-init-seconds-before-status-checks=2"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with slurm(folder) as environment:
        yield environment, lambda command: subprocess.getoutput(f"{folder}/bin/{command}")


def test_only_the_gpu_rules_are_jobs_and_a_preempted_one_resumes(work, cluster, tmp_path):
    environment, ask = cluster
    train = {"epochs": 8, "checkpoint_seconds": 0, "log_steps": 10}
    work.configure(study={"budget": 5000}, train=train)
    # On a CPU, the number of threads decides how a step is cut up, and so how its sums round.
    unbroken = work.copy(tmp_path / "unbroken")
    unbroken.cores = str(THREADS)
    unbroken.run("adapter")

    work.environment |= environment
    work.configure(study={"budget": 5000, "shards": 2})
    with work.start("ollama.created", *PROFILE) as process:
        wait_until(lambda: len(ask("squeue -h").splitlines()) == 2, 200)
        wait_until(lambda: list(work.path.glob(".shelftune/adapters/*/checkpoints/step-*")), 200)
        preempted = ask("squeue -ho %i")
        ask("sbatch --partition=urgent --gres=gpu:1 -c2 --output=/dev/null --wrap=true")
        try:
            output = process.communicate(timeout=400)[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    assert f"Slurm preempted job {preempted}" in output
    assert "Restarts=1" in ask(f"scontrol show job {preempted}")
    assert "Resuming after step" in output and "Training: " in output

    jobs = [job for job in ask("scontrol show jobs -o").splitlines() if "=urgent" not in job]
    rules = sorted(re.search(r"Comment=rule_(\w+)", job)[1] for job in jobs)
    assert rules == ["study", "study_shard_1", "study_shard_2", "train"]
    assert all(re.search(f"Shard {n} of 2 has studied [1-9]", output) for n in "12"), output
    assert all("gres:gpu:1" in job and "TimeLimit=01:00:00" in job for job in jobs), jobs
    for name in ("study.jsonl", "adapter/adapter_model.safetensors"):
        assert file_digest(work.results / name) == file_digest(unbroken.results / name), name
    assert work.read("verify.json")["passed"]
    assert "Nothing to be done" in work.run("ollama.created").output

    # Neither a renamed book nor an adapter that the store has is worth a job.
    before = ask("squeue -ht all -o %i")
    (work.books / "options-handbook.epub").rename(work.books / "renamed.epub")
    shutil.rmtree(work.results / "adapter")
    assert {"dataset", "train"} <= work.run("adapter", *PROFILE).ran
    assert set(ask("squeue -ht all -o %i").split()) <= set(before.split())


def test_the_gpu_is_looked_for_on_the_node_and_a_refusal_is_not_retried(work, cluster):
    environment, ask = cluster
    before = len(ask("squeue -ht all").splitlines())
    work.environment |= environment | {"CUDA_VISIBLE_DEVICES": ""}
    work.configure(train={"device": "rocm", "seed": 3})
    (work.results / "base.json").unlink()
    outcome = work.run("base.json", "adapter", *PROFILE, succeeds=False)
    assert "base" in outcome.ran
    assert "stage stopped. `train.device` is rocm" in outcome.output
    assert len(ask("squeue -ht all").splitlines()) == before + 1
