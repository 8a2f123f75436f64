"""The GGUFs on the box, kept by what they were made from, and the merge rule that fetches one.

They are only a cache: what is missing is made again. The newest of each is kept.
"""

from collections.abc import Callable
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.digests import parsed_fingerprint
from shelftune.export.base_gguf import convert_base
from shelftune.export.pipeline import export_model
from shelftune.files import digest, link_or_copy, read_json, remove
from shelftune.folders import STORE
from shelftune.remote.job import Job, content_digest
from shelftune.stage import run_stage

EXPORTS = STORE / "exports"


def _kept(name: str, key: str, make: Callable[[Path], None]) -> Path:
    path = EXPORTS / name / key / f"{name}.gguf"
    if not path.exists():
        remove(EXPORTS / name)
        make(path)
    return path


def _base_key(base: Path) -> str:
    return digest(read_json(base), parsed_fingerprint("export", "models", "gguf", "chat"))


def kept_base(base: Path) -> Path:
    return _kept("base", _base_key(base), lambda path: convert_base(base, path))


def kept_merge(config: Config, base: Path, adapter: Path) -> Path:
    key = digest(_base_key(base), content_digest(adapter), config.export.model_dump())
    return _kept(
        "merged", key, lambda path: export_model(config, base, kept_base(base), adapter, path)
    )


def forget_exports() -> None:
    remove(EXPORTS)


def fetch_merged(config: Config, base: Path, adapter: Path, output: Path) -> None:
    """It calls itself on the box, where the config names no further one."""
    if config.ssh.host:
        inputs = {"base": base, "adapter": adapter}
        Job(config, "merge", inputs, {"output": output}, module="export.on_box").run()
    else:
        output.unlink(missing_ok=True)
        link_or_copy(kept_merge(config, base, adapter), output)


if __name__ == "__main__":
    run_stage(fetch_merged)
