"""The publish rule where Ollama is on the box. The adapter goes there, and records come back."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import read_json, write_json
from shelftune.ollama.address import named_url
from shelftune.ollama.client import Client
from shelftune.publish.verified import keep_verified
from shelftune.remote.job import Job
from shelftune.stage import run_stage


def publish_on_the_box(
    config: Config,
    base: Path,
    adapter: Path,
    modelfile: Path,
    report: Path,
    marker: Path,
    base_sum: Path,
    merged_sum: Path,
    generation: int = 0,
) -> dict[str, float]:
    outputs = {"modelfile": modelfile, "report": report, "marker": marker}
    outputs |= {"base-sum": base_sum, "merged-sum": merged_sum}
    inputs = {"base": base, "adapter": adapter}
    job = Job(config, "publish", inputs, outputs, str(generation), module="publish.on_box")
    usage = job.run(findings="report")
    ollama, made = Client(named_url(config.ollama.host) or "", 30), read_json(marker)
    if ollama.digest_of(config.name) != made["digest"]:
        raise UserError(
            f"{config.ssh.host} published {config.name} at {made['host']}, but Ollama at "
            f"{ollama.url} does not have it. Make `ssh.ollama` and `ollama.host` name the same "
            "server, or set `ssh.ollama: none`, and run again."
        )
    keep_verified([adapter, modelfile, report, merged_sum])
    write_json(marker, made | {"host": ollama.url, "generation": generation})
    return usage


if __name__ == "__main__":
    run_stage(publish_on_the_box)
