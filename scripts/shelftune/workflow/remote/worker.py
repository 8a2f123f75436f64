"""Runs on the box: exporting, and publishing into the Ollama there.

The newest base.gguf and merged.gguf are cached, and are made again if they are missing.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.export.merge import export_model
from shelftune.folders import STORE
from shelftune.ollama.server import connect
from shelftune.publish import __main__ as publishing
from shelftune.publish.finding import FAILED
from shelftune.publish.release import upload_gguf
from shelftune.publish.trial import check_trial
from shelftune.runtime.digests import remembered_digests, stage_code
from shelftune.runtime.files import digest, link_or_copy, read_json, remove, write_text
from shelftune.runtime.programs import quantizer
from shelftune.runtime.stage import run_stage
from shelftune.workflow.remote.job import content_digest

EXPORTS = STORE / "exports"


def _cached(name: str, sources: object, make: Callable[[Path], None]) -> Path:
    path = EXPORTS / name / digest(sources, stage_code("export")) / f"{name}.gguf"
    if not path.exists():
        remove(EXPORTS / name)
        make(path)
    return path


def _base_gguf(base: Path) -> Path:
    return _cached("base", read_json(base), lambda path: convert_base(base, path))


def _merged_gguf(config: Config, base: Path, adapter: Path) -> Path:
    sources = [read_json(base), content_digest(adapter), config.export.model_dump()]
    return _cached(
        "merged", sources, lambda path: export_model(config, base, _base_gguf(base), adapter, path)
    )


def programs() -> None:
    quantizer()


def merge(config: Config, base: Path, adapter: Path, gguf: Path) -> None:
    gguf.unlink(missing_ok=True)
    link_or_copy(_merged_gguf(config, base, adapter), gguf)


def trial(config: Config, base: Path, adapter: Path, record: Path) -> None:
    check_trial(config, base, adapter, record, _base_gguf(base))


def upload(config: Config, base: Path, blob: Path) -> None:
    with connect(config.ollama.host) as ollama:
        write_text(blob, upload_gguf(ollama, _base_gguf(base)))


def publish(
    config: Config,
    base: Path,
    adapter: Path,
    modelfile: Path,
    report: Path,
    marker: Path,
    base_sum: Path,
    merged_sum: Path,
) -> None:
    """The sums are in sha256sum's format."""
    untuned, merged = _base_gguf(base), _merged_gguf(config, base, adapter)
    digests = remembered_digests([untuned, merged], "exports")
    for path, gguf in ((base_sum, untuned), (merged_sum, merged)):
        write_text(path, f"{digests[gguf]}  {gguf.name}\n")
    try:
        publishing.publish(config, merged, untuned, adapter, base, modelfile, report, marker)
    except UserError:
        if report.with_suffix(FAILED).exists():  # The export may be what is wrong.
            remove(EXPORTS)
        raise


if __name__ == "__main__":
    run_stage(globals()[sys.argv.pop(1)])
