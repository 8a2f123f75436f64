import time
from types import SimpleNamespace

import pytest

from servers import wait_until
from shelftune.workflow.cluster import relay


@pytest.mark.parametrize("fault", ["Error: No GPU.", "Traceback (most recent call last):"])
def test_a_job_that_failed_by_itself_is_not_submitted_again(fault, tmp_path, request):
    rules = {}
    for name, last in {"killed": "Training: 40%", "failed": fault}.items():
        (log := tmp_path / name).write_text(f"12:00:00 {last}\n")
        rules[name] = SimpleNamespace(name=name, log=[log], restart_times=3)
    request.addfinalizer(relay(list(rules.values()), time.time() - 60).set)
    wait_until(lambda: rules["failed"].restart_times == 0)
    assert rules["killed"].restart_times == 3
