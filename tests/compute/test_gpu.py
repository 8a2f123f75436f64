"""What must run in a process of its own: the simulated GPU's tests, and Triton's compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Triton")]


def test_the_gpu_tests_pass_on_the_simulated_gpu(tmp_path):
    command = [sys.executable, "-m", "pytest", TESTS / "gpu", f"--confcutdir={TESTS / 'gpu'}"]
    command += ["-q", f"--basetemp={tmp_path}/gpu", "-p", "no:cacheprovider"]
    environment = os.environ | {"TEST_GPU": "simulated"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


def test_the_kernel_compiles_for_real_cards_and_uses_their_matrix_units(tmp_path):
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path), "TRITON_INTERPRET": "0"}
    printed = subprocess.check_output([sys.executable, TESTS / "kernel_builds.py"], env=environment)
    builds = json.loads(printed)
    assert {build["card"] for build in builds} == {"RTX 3060", "RTX 5060 Ti", "RX 7900 XTX"}
    for build in builds:
        assert build["matrix instructions"] and build["shared memory"] <= 64 << 10, build
