"""The teacher rule, which stays local since a cluster's GPU nodes are often offline."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.files import write_json
from shelftune.models.source import fetch_model, record_model
from shelftune.ollama.server import ollama_program, running_url
from shelftune.stage import run_stage


def fetch_teacher(config: Config, record: Path) -> None:
    name = config.study.teacher if config.study.enabled else "base"
    if name.startswith("ollama:") and not running_url(config.ollama.host):
        ollama_program()
    if name == "base" or name.startswith(("ollama:", "http://", "https://")):
        write_json(record, {})
    else:
        record_model(record, fetch_model(name, None, "study.teacher"))


if __name__ == "__main__":
    run_stage(fetch_teacher)
