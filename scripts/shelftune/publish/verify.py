"""Running the checks on a new model, and stopping the build with advice if one fails."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.record import read_serving
from shelftune.ollama.client import Client
from shelftune.publish.checks import Verifier
from shelftune.publish.definition import Definition
from shelftune.publish.finding import Check
from shelftune.publish.owner import claim_folder
from shelftune.publish.release import check_server, staged
from shelftune.publish.standard import standard_for
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import say

SERVER = "Check the Ollama server's log and version."
# One fault makes later checks fail too, so only the advice for the first failed check is given.
ADVICE = {
    "same_weights": "The file does not hold what was trained. Export again with: snakemake "
    "--forcerun base_gguf lora_gguf merge\nIf `base.gguf` or `base.ollama` is quantized, remove "
    "`export.quantize`: quantizing such a base again loses the update.",
    "same_log_probabilities": "The served model does not compute what the trained one does, or "
    "training changed almost nothing. Remove `export.quantize` if it is set, or export again "
    "with: shelftune run --forcerun base_gguf",
    "survives_rounding": "The export is right, but quantization erased most of the fine-tuning. "
    "Give `export.quantize` or `train.quant` more bits, or train longer.",
    "answers_and_stops": "Lower `train.learning_rate` or `train.epochs`, or raise "
    "`train.general_rows`.",
    "listed": SERVER,
    "lists_tools": SERVER,
    "same_prompts": SERVER,
    "calls_tool": "Train longer on tool use (`train.tool_rows`, no `train.max_steps`), or accept "
    "a model that cannot call tools with `ollama.require_tools: false`.",
    "keeps_skills": "Raise `train.fresh_rehearsal` or `train.tool_rows`, or lower "
    "`train.learning_rate`. To publish this model anyway, set `ollama.accept_worse: true`.",
}


@contextmanager
def checked(
    ollama: Client, config: Config, gguf: Path, adapter: Path, base: Path, trial: bool = False
) -> Iterator[tuple[Definition, str, list[Check]]]:
    """Serve the model under the staging tag, which is yielded, and run the checks on it."""
    chat = ChatFormat.load(adapter)
    inherited = read_serving(base).inherited
    definition = Definition.of(config, chat, inherited, claim_folder().folder)
    tokenizer = ChatTokenizer(adapter, chat)
    check_server(ollama, config.name, config.ollama.overwrite)
    standard = standard_for(gguf, adapter, base, config.export.quantize, tokenizer)
    with staged(ollama, definition, gguf) as staging:
        own_template = not inherited.template
        verifier = Verifier(
            ollama, staging, config.system, tokenizer, standard, own_template, trial
        )
        yield definition, staging, verifier.run(config.ollama.require_tools)


def stop_if_failed(
    checks: Sequence[Check],
    record: dict[str, Any],
    report: Path,
    headline: str,
    advice: Mapping[str, str] = ADVICE,
) -> dict[str, Any]:
    """Print the checks. Returns `record` with their results, for the caller to save as `report`."""
    say("\n".join(check.line() for check in checks))
    failed = {check.name: check.detail for check in checks if check.required and not check.passed}
    record = record | {"passed": not failed, "checks": [asdict(check) for check in checks]}
    # Snakemake deletes a failed rule's outputs, so a failed report goes under another name.
    failed_report = report.with_suffix(".failed.json")
    if failed:
        write_json(failed_report, record)
        listing = "".join(f"\n  {name}: {detail}" for name, detail in failed.items())
        first = next(advice[name] for name in advice if name in failed)
        raise UserError(f"{headline}:{listing}\n{first}\nThe figures are in {failed_report}.")
    failed_report.unlink(missing_ok=True)
    return record
