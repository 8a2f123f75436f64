"""The rules that use the box's Ollama, as this machine runs them. The first argument names one."""

import sys
from functools import partial, update_wrapper
from pathlib import Path

from shelftune.compute.base import fetch_base
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.evaluate import run
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.publish.owner import write_marker
from shelftune.publish.release import tag_of
from shelftune.publish.verified import keep_verified
from shelftune.runtime.files import read_json, scratch_beside
from shelftune.runtime.stage import run_stage
from shelftune.workflow.remote.job import Job
from shelftune.workflow.remote.link import Link


def base(config: Config, record: Path, trains_here: bool = False) -> None:
    fetch_base(config, record, trains_here, fetch_blob=Link(config.ssh).blob)


def merge(config: Config, base: Path, adapter: Path, output: Path) -> None:
    Job(config, "merge", {"base": base, "adapter": adapter}, {"output": output}).run()


def trial(config: Config, base: Path, adapter: Path, output: Path) -> dict[str, float]:
    job = Job(config, "trial", {"base": base, "adapter": adapter}, {"output": output})
    return job.run(findings="output")


def publish(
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
    job = Job(config, "publish", {"base": base, "adapter": adapter}, outputs, str(generation))
    usage, made = job.run(findings="report"), read_json(marker)
    with connect(ollama_host(config)) as ollama:
        if not tag_of(ollama, config.name, made["digest"]):
            raise UserError(
                f"{config.ssh.host} published {config.name} at {made['host']}, but Ollama at "
                f"{ollama.url} does not have it. Make `ssh.ollama` and `ollama.host` name the same "
                "server, or set `ssh.ollama: none`, and run again."
            )
    keep_verified([adapter, modelfile, report, merged_sum])
    write_marker(marker, made | {"host": ollama.url, "generation": generation})
    return usage


def _upload_base(config: Config, base: Path, *_: object) -> str:
    """The box uploads its own base.gguf, so that the file does not cross the link."""
    with scratch_beside(base) as blob:
        Job(config, "upload", {"base": base}, {"blob": blob}).run()
        return blob.read_text("utf-8")


evaluate = update_wrapper(partial(run.evaluate, upload_base=_upload_base), run.evaluate)

if __name__ == "__main__":
    run_stage(globals()[sys.argv.pop(1)])
