import time
from types import SimpleNamespace

import pytest

from servers import wait_until
from shelftune.workflow.cluster import relay
from shelftune.workflow.job import JobStatus


@pytest.mark.parametrize("fault", ["Error: No GPU.", "Traceback (most recent call last):"])
def test_a_job_that_failed_by_itself_is_not_submitted_again(fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    rules = {}
    for name, last in {"killed": "Training: 40%", "waiting": fault, "failed": fault}.items():
        (tmp_path / f"logs/{name}.log").write_text(f"12:00:00 {last}\n")
        rules[name] = SimpleNamespace(restart_times=3)
        if name != "waiting":  # Its log is from an earlier build.
            JobStatus().save(name)
    done = relay(rules, time.time())
    try:
        wait_until(lambda: rules["failed"].restart_times == 0)
    finally:
        done.set()
    assert rules["killed"].restart_times == rules["waiting"].restart_times == 3
