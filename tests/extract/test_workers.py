import psutil

from extract.faults import misbehave
from shelftune.extract.shelf.workers import run_isolated


def outcomes(jobs, seconds):
    found = run_isolated(misbehave, jobs, 2, seconds, 200, lambda note: None)
    return {job: getattr(outcome, "cause", outcome) for job, outcome in found}


def test_a_fault_costs_only_its_own_job():
    assert outcomes(["crash", "swell", "a", "raise", "b"], seconds=60) == {
        "crash": "crash",
        "swell": "memory",
        "raise": "error",
        "a": "A",
        "b": "B",
    }


def test_a_silent_job_is_ended_and_one_that_reports_is_not():
    assert outcomes(["hang", "slow", "a"], seconds=1) == {"hang": "time", "slow": "SLOW", "a": "A"}
    assert not [
        child for child in psutil.Process().children() if "spawn_main" in str(child.cmdline())
    ]


def test_a_killed_job_is_tried_once_more(tmp_path):
    job = str(tmp_path / "killed.once")
    assert outcomes([job], seconds=60) == {job: job.upper()}
