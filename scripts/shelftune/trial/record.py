"""trial.json: what a trial measured, from which a plan corrects its hours."""

from pathlib import Path

from shelftune.files import read_cached

RECORD = Path("results/trial.json")
MEASURES = "trial_measures.json"
"""In the trial's adapter, until the checks are added to them."""


def measured_rates(identity: str) -> dict[str, float]:
    """Tokens a second of `study` and of `train`, as far as a trial of this base measured them.

    Training's is that of its steps alone. Study's includes loading the teacher, so it is the least.
    """
    record = read_cached(RECORD)
    if not record or record["base"]["identity"] != identity:
        return {}
    rates = {stage: record[stage]["tokens_per_second"] for stage in ("study", "train")}
    return {stage: rate for stage, rate in rates.items() if rate}
