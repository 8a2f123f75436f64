"""The recipe for written answers makes study stale only where the teacher follows it."""

from pathlib import Path

import pytest

from shelftune.config.schema import Config
from shelftune.models.source import record_model
from shelftune.runtime.digests import parsed_fingerprint
from shelftune.study.recipe import DATA_FILES, WRITTEN_FILES
from shelftune.workflow.fingerprints import BASE_RECORD, Fingerprints
from shelftune.workflow.reasons import changes


@pytest.mark.parametrize(
    ("fetched", "is_large", "stale"),
    [(True, False, set()), (False, False, set()), (True, True, {"study.methods", *WRITTEN_FILES})],
)
def test_an_earlier_releases_study(tmp_path, monkeypatch, tiny_base, fetched, is_large, stale):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shelftune.config.study.STRONG_PARAMETERS", 1 if is_large else 3e9)
    if fetched:
        record_model(BASE_RECORD, tiny_base)
    now = Fingerprints(Config(), Path()).study
    before = {name: value for name, value in now.items() if not name.startswith("study/")}
    before |= {name: parsed_fingerprint(name) for name in DATA_FILES}
    assert set(changes(before | {"study.methods": ["questions", "cues"]}, now)) == stale
