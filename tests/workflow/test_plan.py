import json
import re

import pytest

from shelftune.compute.hardware.gpus import named_gpu
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.workflow.recall import measured_recall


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
    assert plan["needs_approval"] and plan["memory_kind"] == "GPU memory"
    assert "buys a higher ratio" in plan["advice"][-1]

    config = (empty.path / "config.yaml").read_text()
    said = empty.shelftune("plan", "--preset", "qwen3.5-27b", "--card", "4060")
    assert "Qwen/Qwen3.5-27B does not fit on an RTX 4060" in said and "about 58%" in said
    assert said.index("A whole run takes") < said.index("A build would run")
    assert "pauses" not in said and (empty.path / "config.yaml").read_text() == config


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("4090", "RTX 4090"),
        ("rtx-5060ti", "RTX 5060 Ti"),
        ("NVIDIA GeForce RTX 4060 Ti", "RTX 4060 Ti"),
        ("h100", "H100"),
    ],
)
def test_a_card_is_named_as_people_type_it(typed, name):
    assert named_gpu(typed).name == name


@pytest.mark.parametrize("typed", ["Voodoo 2", "-", "RTX"])
def test_an_unknown_card_gets_the_list(typed):
    with pytest.raises(UserError, match=r"Choose from: .*RTX 4090"):
        named_gpu(typed)


@pytest.mark.parametrize(
    ("ratio", "said"), [(12, "12, .* 58%"), (24, "24, .* 66%"), (150, "72, .* 79%")]
)
def test_the_curve_is_never_extended_past_its_measurements(ratio, said):
    assert re.search(said, measured_recall(ratio, "written"))
