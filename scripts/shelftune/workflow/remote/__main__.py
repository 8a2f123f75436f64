"""Runs a rule on the GPU box. profiles/ssh submits to this, in place of a cluster's command."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.publish.owner import MARKER, write_marker
from shelftune.publish.release import keep_verified, tag_of
from shelftune.runtime.files import digest, read_json
from shelftune.runtime.stage import run_stage
from shelftune.workflow.job import Ticket
from shelftune.workflow.remote.job import Job


def _flags(files: dict[str, str]) -> dict[str, Path]:
    """The rule's files in results/ are its stage's flags, by the same names."""
    return {name: Path(path) for name, path in files.items() if path.startswith("results/")}


def _record_published(config: Config, files: dict[str, Path], generation: int) -> None:
    made = read_json(MARKER)
    with connect(ollama_host(config)) as ollama:
        if not tag_of(ollama, config.name, made["digest"]):
            raise UserError(
                f"{config.ssh.host} published {config.name} at {made['host']}, but Ollama at "
                f"{ollama.url} does not have it. Make `ssh.ollama` and `ollama.host` name the same "
                "server, or set `ssh.ollama: none`, and run again."
            )
    keep_verified([files[name] for name in ("adapter", "modelfile", "report", "merged_sum")])
    write_marker(MARKER, made | {"host": ollama.url, "generation": generation})


def run_on_the_box(
    config: Config, rule: str, jobscript: str = "", retrain: bool = False, generation: int = 0
) -> dict[str, float]:
    """Snakemake's `jobscript` is not used, as it needs the whole working folder."""
    ticket = Ticket.load(rule)
    inputs, outputs = _flags(ticket.inputs), _flags(ticket.outputs)
    usage = Job(config, rule, inputs, outputs, digest(ticket.fingerprint), retrain).run()
    if rule == "publish":
        _record_published(config, inputs | outputs, generation)
    return usage


if __name__ == "__main__":
    run_stage(run_on_the_box)
