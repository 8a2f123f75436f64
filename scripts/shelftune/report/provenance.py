"""What a build cost, and what is needed to reproduce it."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from shelftune.config.schema import Config
from shelftune.evaluate.results import Results
from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import read_cached
from shelftune.runtime.stage import USAGE_SUFFIX

STAGES = (
    "extract", "select", "index", "dataset", "base", "study", "train",
    "base_gguf", "lora_gguf", "patch_lora", "merge", "publish", "evaluate",
)  # fmt: skip
# An address may hold a password before its host, or a key in its query.
_SECRETS = re.compile(r"(?P<scheme>\w+://)?(?:.*@)?(?P<rest>[^?]*)(?:\?[^#]*)?", re.DOTALL)


def usage(logs: Path) -> list[dict[str, Any]]:
    """The time and memory of each stage's last run. A stage with no record is left out."""
    records = {stage: read_cached(logs / f"{stage}{USAGE_SUFFIX}") for stage in STAGES}
    return [record | {"stage": stage} for stage, record in records.items() if record]


def identities(
    results: Results, training: dict[str, Any], dataset: Path, adapter: Path, gguf: Path
) -> dict[str, str]:
    files = [dataset, *sorted(adapter.glob("*.safetensors")), gguf]
    digests = remembered_digests(files, "report")
    if gguf.suffix == ".sha256":  # The file itself is on the GPU box.
        del digests[gguf]
        digests[gguf.with_suffix("")] = gguf.read_text("utf-8").split()[0]
    versions = training["versions"] | {
        "Ollama": results.ollama_version,
        "gguf": version("gguf"),
        "snakemake": version("snakemake"),
        "Python": platform.python_version(),
    }
    return {
        "Base": training["base"]["model"],
        "Base revision": training["base"]["identity"],
        **{f"SHA-256 of {path.name}": sha or "unreadable" for path, sha in digests.items()},
        "Digest in Ollama": results.digest,
        "Versions": ", ".join(f"{name} {number}" for name, number in versions.items()),
    }


def settings(config: Config, trained: dict[str, Any]) -> str:
    """The resolved config as YAML for --configfile, without passwords.

    After an upgrade, the adapter may have been trained with other values than the config's.
    """
    keys = config.model_dump(mode="json", exclude={"retrain"})
    keys["train"] |= {key: value for key, value in trained.items() if key in keys["train"]}
    if config.ollama.host:
        keys["ollama"]["host"] = without_secrets(config.ollama.host)
    if config.ssh.host:
        keys["ssh"]["host"] = re.sub(":.*@", "@", config.ssh.host)
    if "://" in config.study.teacher:
        keys["study"]["teacher"] = without_secrets(config.study.teacher)
    return yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)


def without_secrets(address: str) -> str:
    return _SECRETS.sub(r"\g<scheme>\g<rest>", address, count=1)
