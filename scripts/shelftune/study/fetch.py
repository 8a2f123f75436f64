"""The teacher rule. It runs locally, because a cluster's GPU nodes are often offline."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.models.source import fetch_model, record_model
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import ollama_program, running_client
from shelftune.runtime.files import write_json
from shelftune.runtime.stage import run_stage
from shelftune.study.teachers.name import parse_teacher


def fetch_teacher(config: Config, record: Path) -> None:
    name = parse_teacher(config.study.teacher if config.study.enabled else "base")
    if name.kind == "ollama" and not running_client(ollama_host(config)):
        ollama_program()
    if name.kind == "checkpoint":
        record_model(record, fetch_model(name.model, None, "study.teacher"))
    else:
        write_json(record, {})


if __name__ == "__main__":
    run_stage(fetch_teacher)
