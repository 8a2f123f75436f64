"""The trial rule: export the trial's adapter, and check it in Ollama under the staging tag."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export.pipeline import export_model
from shelftune.files import read_json, scratch_beside, write_json
from shelftune.folders import STORE
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.progress import amount, say
from shelftune.publish.__main__ import checked
from shelftune.publish.finding import Check
from shelftune.stage import run_stage
from shelftune.trial.record import MEASURES

EXPORT = "The export is wrong for this base. Remove `export.quantize` if it is set."
SERVER = "Check the Ollama server's log and version."
# The checks that more training would not change, each with its advice. The first that fails counts.
DECISIVE = {
    "same_weights": EXPORT,
    "same_log_probabilities": EXPORT,
    "listed": SERVER,
    "lists_tools": SERVER,
    "same_prompts": SERVER,
    "answers_and_stops": "Lower `train.learning_rate`.",
    "calls_tool": "It was trained on these very calls. This base may lack a trained embedding for "
    "the token that opens a call, which an adapter leaves frozen. Choose another base, give the "
    "trial more `trial.steps`, or accept a model without tools with `ollama.require_tools: false`.",
}


def _failure(failed: list[Check], findings: Path) -> UserError:
    listing = "".join(f"\n  {check.name}: {check.detail}" for check in failed)
    advice = next(DECISIVE[name] for name in DECISIVE if name in {one.name for one in failed})
    return UserError(
        f"The trial's model failed its checks, so the long work was not started:{listing}\n"
        f"{advice}\nTo go on regardless, set `trial.enabled: false`. The figures are in {findings}."
    )


def _account(record: dict[str, Any]) -> None:
    for stage in ("study", "train"):
        if rate := record[stage]["tokens_per_second"]:
            peak = amount(record[stage]["peak_bytes"], "bytes")
            say(f"In the trial, {stage} did {rate:,.0f} tokens a second, with a peak of {peak}.")


def check_trial(config: Config, base: Path, adapter: Path, output: Path, gguf: Path) -> None:
    """`gguf` is base.gguf."""
    with scratch_beside(STORE / "trial") as scratch, connect(ollama_host(config)) as ollama:
        merged = scratch / "merged.gguf"
        export_model(config, base, gguf, adapter, merged)
        with checked(ollama, config, merged, adapter, base, trial=True) as (_, _, found):
            checks = [replace(c, required=c.required and c.name in DECISIVE) for c in found]
    say("\n".join(check.line() for check in checks))
    failed = [check for check in checks if check.required and not check.passed]
    record = read_json(adapter / MEASURES) | {"checks": list(map(asdict, checks))}
    findings = output.with_suffix(".failed.json")
    if failed:
        write_json(findings, record)
        raise _failure(failed, findings)
    findings.unlink(missing_ok=True)
    write_json(output, record)
    _account(record)


if __name__ == "__main__":
    run_stage(check_trial)
