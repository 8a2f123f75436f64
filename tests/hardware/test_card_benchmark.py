import json
import subprocess
import sys
from pathlib import Path

import pytest


def test_every_gpu_preset_fits_and_the_owners_shelf_takes_a_weekend():
    """3.3 and 4 hours are what the first release's own code took on a simulated GPU."""
    script = Path(__file__).parents[2] / "benchmarks/card.py"
    printed = subprocess.check_output([sys.executable, script], text=True)
    found = json.loads(printed.splitlines()[-1])
    current = {f"qwen3.5-{billions}b" for billions in (4, 9, 27)}
    assert set(found) == {"gpt-oss-20b", "qwen2.5-coder-7b", "qwen3-4b", "tinyllama-full"} | current
    assert all(preset["fits"] and preset["coverage"] == 1 for preset in found.values())
    assert found["gpt-oss-20b"]["hours"] <= 36 < found["gpt-oss-20b"]["hours_without_the_kernel"]
    old = found["gpt-oss-20b"]["first_release"]
    assert not old["study_fits"]
    assert (old["study_hours"], old["training_hours"]) == pytest.approx((3.3, 4.0), rel=0.4)
