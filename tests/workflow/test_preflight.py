"""What a late stage needs is fetched before the long work."""

from pathlib import PurePosixPath

import pytest

from shelftune.config.schema import Config
from shelftune.workflow import preflight, served
from shelftune.workflow.remote.job import Job


@pytest.mark.parametrize(
    ("stages", "quantize", "wanted"),
    [
        ({"merge", "publish"}, "Q4_K_M", ["ollama", "llama-quantize"]),
        ({"merge", "publish"}, "Q8_0", ["ollama"]),
        ({"merge"}, "Q4_K_M", ["llama-quantize"]),
        ({"index"}, "Q4_K_M", []),
    ],
)
def test_programs_are_fetched_at_the_start(tmp_path, monkeypatch, stages, quantize, wanted):
    monkeypatch.chdir(tmp_path)
    fetched = []
    monkeypatch.setattr(served, "running_client", lambda _: None)
    monkeypatch.setattr(served, "served_digest", lambda *_: None)
    monkeypatch.setattr("shutil.which", lambda name: fetched.append(name) or name)
    preflight.check_stages(Config(export={"quantize": quantize}), stages, "")
    assert fetched == wanted


@pytest.mark.parametrize(("quantize", "fetches"), [("Q4_K_M", True), ("F16", False)])
def test_the_box_fetches_its_quantizer_before_study(tmp_path, monkeypatch, quantize, fetches):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    job = Job(Config(ssh={"host": "box"}, export={"quantize": quantize}), "study", {}, {})
    job.root = PurePosixPath("/worker")
    before, _, command = job._script().strip().rpartition("\n")
    assert "shelftune.study" in command
    assert ("worker programs" in before) == fetches
