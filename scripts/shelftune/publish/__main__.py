"""The publish rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from shelftune.chat.format import ChatFormat
from shelftune.chat.tokens import ChatTokenizer
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import write_json, write_text
from shelftune.models.record import read_serving
from shelftune.ollama.client import Client
from shelftune.ollama.placement import host_name, ollama_host
from shelftune.ollama.server import connect
from shelftune.progress import say
from shelftune.publish.checks import Verifier
from shelftune.publish.definition import TRIPLE_QUOTE, Definition
from shelftune.publish.finding import Check
from shelftune.publish.owner import claim_folder, status, this_folder, write_marker
from shelftune.publish.release import check_server, release, staged
from shelftune.publish.skills import keeps_skills
from shelftune.publish.standard import standard_for
from shelftune.publish.verified import keep_verified
from shelftune.stage import run_stage

# An export fault makes the other checks fail too, so the first of these that applies is given.
ADVICE = {
    "same_weights": "The file does not hold what was trained. Export again with: snakemake "
    "--forcerun base_gguf lora_gguf merge\nIf `base.gguf` or `base.ollama` is quantized, remove "
    "`export.quantize`: rounding such a base again loses the update.",
    "same_log_probabilities": "The served model does not compute what the trained one does, or "
    "training changed next to nothing. Remove `export.quantize` if it is set, or export again "
    "with: shelftune run --forcerun base_gguf",
    "survives_rounding": "The export is right, but its roundings drown what was trained. Give "
    "`export.quantize` or `train.quant` more bits, or train longer.",
    "answers_and_stops": "Lower `train.learning_rate` or `train.epochs`, or raise "
    "`train.general_rows`.",
    "calls_tool": "Train longer on tool use (`train.tool_rows`, no `train.max_steps`), or accept "
    "a model that cannot call tools with `ollama.require_tools: false`.",
    "keeps_skills": "Raise `train.fresh_rehearsal` or `train.tool_rows`, or lower "
    "`train.learning_rate`. To serve it as it is, set `ollama.accept_worse: true`.",
}
OTHERWISE = "Check the Ollama server's log and version."


def _failure(name: str, failed: list[Check], report: Path) -> UserError:
    listing = "".join(f"\n  {check.name}: {check.detail}" for check in failed)
    names = [check.name for check in failed]
    # A template without tools fails `calls_tool` too, which more training would not mend.
    first = next((name for name in ADVICE if name in names), names[0])
    first = names[0] if first == "calls_tool" else first
    return UserError(
        f"The new model failed its checks, so {name} in Ollama is unchanged:{listing}\n"
        f"{ADVICE.get(first, OTHERWISE)}\nThe figures are in {report}."
    )


@contextmanager
def checked(
    ollama: Client, config: Config, gguf: Path, adapter: Path, base: Path, trial: bool = False
) -> Iterator[tuple[Definition, str, list[Check]]]:
    """Serve the model under the staging tag, which is yielded, and run every check on it."""
    chat = ChatFormat.load(adapter)
    serving = read_serving(base)
    definition = Definition.of(config, chat, serving.inherited, claim_folder().folder)
    tokenizer = ChatTokenizer(adapter, chat)
    check_server(ollama, config.name, config.ollama.overwrite)
    standard = standard_for(gguf, adapter, base, config.export.quantize, tokenizer)
    with staged(ollama, definition, gguf) as staging:
        verifier = Verifier(
            ollama,
            staging,
            config.system,
            tokenizer,
            standard.reference.probes,
            standard.reference.tolerance,
            own_template=not serving.inherited.template,
            recorded=standard.recorded,
            trial=trial,
        )
        yield definition, staging, [*verifier.run(config.ollama.require_tools), standard.weights]


def publish(
    config: Config,
    gguf: Path,
    adapter: Path,
    base: Path,
    modelfile: Path,
    report: Path,
    marker: Path,
    generation: int = 0,
    base_gguf: Path = Path(),
) -> None:
    """Given `base_gguf`, the model is also compared with its base and with the one it replaces."""
    # Snakemake deletes a failed rule's outputs, so a failed report goes under another name.
    failed_report = report.with_suffix(".failed.json")
    with connect(ollama_host(config)) as ollama:
        with checked(ollama, config, gguf, adapter, base) as (definition, staging, checks):
            if base_gguf.name and all(check.passed for check in checks if check.required):
                required = not config.ollama.accept_worse
                checks.append(keeps_skills(ollama, definition, staging, base_gguf, required))
            for check in checks:
                say(check.line())
            failed = [check for check in checks if check.required and not check.passed]
            findings = {
                "model": config.name,
                "passed": not failed,
                "ollama_version": ollama.version(),
                "checks": [asdict(check) for check in checks],
            }
            if failed:
                write_json(failed_report, findings)
                raise _failure(config.name, failed, failed_report)
            published = release(ollama, staging, config.name)
        published |= {"host": host_name(ollama_host(config)), "generation": generation}
    if TRIPLE_QUOTE in config.system:
        say(f"A Modelfile cannot hold {TRIPLE_QUOTE}, so its copy of `system` has ''' instead.")
    failed_report.unlink(missing_ok=True)
    write_text(modelfile, definition.modelfile(gguf.name))
    write_json(report, findings)
    keep_verified([gguf, adapter, modelfile, report])
    write_marker(marker, published)
    say(status(this_folder()) if published["rolled_back"] else f"Published {config.name}.")


if __name__ == "__main__":
    run_stage(publish)
