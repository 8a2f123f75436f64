"""The box's half of the publish rule: export, then publish into the Ollama beside it."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.digests import remembered_digests
from shelftune.errors import UserError
from shelftune.export.on_box import forget_exports, kept_base, kept_merge
from shelftune.files import write_text
from shelftune.publish.__main__ import publish
from shelftune.stage import run_stage


def export_and_publish(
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
    ggufs = {base_sum: kept_base(base), merged_sum: kept_merge(config, base, adapter)}
    digests = remembered_digests(list(ggufs.values()), "exports")
    for path, gguf in ggufs.items():
        write_text(path, f"{digests[gguf]}  {gguf.name}\n")
    try:
        files = ggufs[merged_sum], adapter, base, modelfile, report, marker
        publish(config, *files, base_gguf=ggufs[base_sum])
    except UserError:
        if report.with_suffix(".failed.json").exists():  # The export may be what is wrong.
            forget_exports()
        raise


if __name__ == "__main__":
    run_stage(export_and_publish)
