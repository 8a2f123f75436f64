"""Giving the box's Ollama the base, for the evaluation, without its crossing the link."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.export.on_box import kept_base
from shelftune.files import scratch_beside, write_text
from shelftune.ollama.server import connect
from shelftune.publish.release import Upload, upload_gguf
from shelftune.remote.job import Job
from shelftune.remote.placement import publishes_on_box
from shelftune.stage import run_stage


def base_uploader(config: Config, base: Path) -> Upload:
    """`base` is the base rule's record."""

    def upload_there(*_: object) -> str:
        with scratch_beside(base) as blob:
            job = Job(
                config, "upload", {"base": base}, {"blob": blob}, module="publish.base_on_box"
            )
            job.run()
            return blob.read_text("utf-8")

    return upload_there if publishes_on_box(config) else upload_gguf


def upload_base(config: Config, base: Path, blob: Path) -> None:
    with connect(config.ollama.host) as ollama:
        write_text(blob, upload_gguf(ollama, kept_base(base)))


if __name__ == "__main__":
    run_stage(upload_base)
