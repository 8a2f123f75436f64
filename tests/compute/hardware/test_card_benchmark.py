import json
import subprocess
import sys
from pathlib import Path


def test_every_gpu_preset_fits_its_card():
    script = Path(__file__).parents[3] / "benchmarks/card.py"
    printed = subprocess.check_output([sys.executable, script], text=True)
    found = json.loads(printed.splitlines()[-1])
    current = {"smollm3-3b", *(f"qwen3.5-{billions}b" for billions in (4, 9, 27))}
    assert set(found) == {"gpt-oss-20b", "qwen2.5-coder-7b", "qwen3-4b", "tinyllama-full"} | current
    assert all(preset["fits"] and preset["coverage"] == 1 for preset in found.values())
