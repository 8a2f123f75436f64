"""The trial rule: export the trial's adapter, and check it in Ollama under the staging tag."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.export.merge import export_model
from shelftune.folders import STORE
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.publish.verify import ADVICE, checked, stop_if_failed
from shelftune.runtime.files import read_json, scratch_beside, write_json
from shelftune.runtime.progress import amount, say
from shelftune.runtime.stage import run_stage
from shelftune.train.reference import TRIAL_MEASURES

EXPORT = "The export is wrong for this base. Remove `export.quantize` if it is set."
TRIAL_ADVICE = ADVICE | {
    "same_weights": EXPORT,
    "same_log_probabilities": EXPORT,
    "calls_tool": "It was trained on these same calls. This base may lack a trained embedding for "
    "the token that opens a call, which an adapter leaves frozen. Choose another base, raise "
    "`trial.steps`, or accept a model without tools with `ollama.require_tools: false`.",
}
HEADLINE = (
    "The trial's model failed its checks, so the long work was not started "
    "(`trial.enabled: false` skips the trial)"
)


def check_trial(config: Config, base: Path, adapter: Path, output: Path, gguf: Path) -> None:
    """`gguf` is base.gguf."""
    with scratch_beside(STORE / "trial") as scratch, connect(ollama_host(config)) as ollama:
        merged = scratch / "merged.gguf"
        export_model(config, base, gguf, adapter, merged)
        with checked(ollama, config, merged, gguf, adapter, base, trial=True) as (_, _, checks):
            measures = read_json(adapter / TRIAL_MEASURES)
            write_json(output, stop_if_failed(checks, measures, output, HEADLINE, TRIAL_ADVICE))
    for stage in ("study", "train"):
        if rate := measures[stage]["tokens_per_second"]:
            peak = amount(measures[stage]["peak_bytes"], "bytes")
            say(f"In the trial, {stage} did {rate:,.0f} tokens a second, with a peak of {peak}.")


if __name__ == "__main__":
    run_stage(check_trial)
