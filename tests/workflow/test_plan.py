import json

import pytest

from shelftune.folders import BUNDLE


def planned(folder):
    return json.loads(folder.shelftune("plan", "--json").splitlines()[-1])


@pytest.mark.slow
def test_the_plan_counts_the_tokens_that_a_run_then_trains(work):
    """A random base spells tools and cuts answers short, so only the real sample counts those."""
    work.configure(study={"budget": 9000}, train={"tool_rows": 0, "general_rows": 0})
    plan = planned(work)
    assert next(each["stage"] for each in plan["stages"] if each["certain"]) == "study"
    assert 0 < plan["coverage"] < 1
    assert [*plan["books"].values()] == [pytest.approx(plan["coverage"], abs=0.1)]
    said = work.shelftune("plan")
    assert "`study.budget` is 9000, and was 4000" in said and "options-handbook" in said
    assert "profile" not in said
    work.run("adapter")
    trained = sum(work.read("adapter/training_summary.json")["tokens"].values())
    assert plan["tokens"] == pytest.approx(trained, rel=0.15)


def test_a_gpu_preset_is_planned_with_no_card_and_no_network(empty, tmp_path):
    empty.environment |= {"CUDA_VISIBLE_DEVICES": ""}
    empty.environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    empty.configure(preset="gpt-oss-20b", library=str(BUNDLE / "examples/library"))
    plan = planned(empty)
    assert (plan["coverage"], plan["fits"], plan["machine"]) == (1, True, "an RTX 5060 Ti")
    assert "rough" in plan["basis"] and plan["training_hours"] > 0
