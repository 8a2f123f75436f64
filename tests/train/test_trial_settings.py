import pytest

from shelftune.config.layers import load_config
from shelftune.folders import BUNDLE
from shelftune.train.trial import STUDY_TOKENS, reduced


@pytest.mark.parametrize("preset", sorted(path.stem for path in (BUNDLE / "presets").iterdir()))
@pytest.mark.parametrize(
    ("budget", "tried"), [(None, STUDY_TOKENS), ("12 h", STUDY_TOKENS), (3000, 3000)]
)
def test_a_trial_studies_little_under_any_budget(preset, budget, tried, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config({"preset": preset, "study": {"budget": budget}})
    assert reduced(config).study.budget == tried
