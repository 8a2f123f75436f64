"""The main job at its real size: the default config, the real base and teacher, a real Ollama."""

import json

import pytest

from sabotage import WEIGHT_FAULTS, failed_checks, faulty_gguf, serve_without_tools

NAME = "trained-options-model"
# The fewest right answers of a sound build, and the number of questions.
FLOORS = {
    ("recall", "tuned"): (15, 24),
    ("recall", "tuned_search"): (17, 24),
    ("single_call", "tuned"): (16, 24),
    ("general", "tuned"): (18, 40),
}


def shortfalls(scores):
    return [
        (measure, who, scores[measure][who]["right"])
        for (measure, who), (floor, total) in FLOORS.items()
        if scores[measure][who]["total"] != total or scores[measure][who]["right"] < floor
    ]


def test_a_poor_recall_or_lost_general_skill_falls_short():
    def scores(recall, general):
        counts = {"recall": (recall, 24), "single_call": (24, 24), "general": (general, 40)}
        return {
            measure: {
                "tuned": {"right": right, "total": total},
                "tuned_search": {"right": total, "total": total},
            }
            for measure, (right, total) in counts.items()
        }

    assert not shortfalls(scores(24, 40))
    assert shortfalls(scores(12, 16)) == [("recall", "tuned", 12), ("general", "tuned", 16)]


@pytest.mark.slow
@pytest.mark.alone
def test_the_sample_becomes_a_verified_model_that_faults_cannot_replace(
    real_size, ollama, tmp_path, monkeypatch
):
    assert "shelftune chat" in real_size.run().output
    scores = real_size.read("eval.json")["scores"]
    checks = real_size.read("verify.json")["checks"]
    assert len(checks) == 8 and all(check["passed"] and check["required"] for check in checks)
    plan = json.loads(real_size.shelftune("plan", "--json").splitlines()[-1])
    trained = sum(real_size.read("adapter/training_summary.json")["tokens"].values())
    assert not plan["stages"] and plan["tokens"] == pytest.approx(trained, rel=0.15)
    assert "Nothing to be done" in real_size.run().output

    results = real_size.results
    for number, fault in enumerate([*WEIGHT_FAULTS, "k_proj skipped"]):
        (folder := tmp_path / str(number)).mkdir()
        gguf = faulty_gguf(results, folder, fault)
        failed = failed_checks(ollama, results, folder, NAME, gguf=gguf, require_tools=True)
        assert "same_log_probabilities" in failed, fault
    serve_without_tools(monkeypatch)
    failed = failed_checks(ollama, results, tmp_path, NAME, require_tools=True)
    assert {"lists_tools", "same_prompts", "calls_tool"} <= set(failed)
    assert not shortfalls(scores)
