"""The main job at its real size: the default config, the real base and teacher, a real Ollama."""

import pytest

from sabotage import WEIGHT_FAULTS, failed_checks, faulty_gguf, serve_without_tools

NAME = "trained-options-model"


@pytest.mark.slow
@pytest.mark.alone
def test_the_sample_becomes_a_verified_model_that_faults_cannot_replace(
    real_size, ollama, tmp_path, monkeypatch
):
    assert "shelftune chat" in real_size.run().output
    scores = real_size.read("eval.json")["scores"]
    assert scores["recall"]["tuned"]["low"] > scores["recall"]["base"]["high"]
    assert scores["single_call"]["tuned"]["low"] > scores["single_call"]["base"]["high"]
    checks = real_size.read("verify.json")["checks"]
    assert len(checks) == 6 and all(check["passed"] and check["required"] for check in checks)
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
