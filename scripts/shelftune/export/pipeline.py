"""All the export rules in one call, for use outside Snakemake: on the box, and in a trial."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.export.lora_gguf import convert_adapter
from shelftune.export.merge import merge
from shelftune.export.patch_lora import patch_adapter
from shelftune.runtime.files import scratch_beside


def export_model(config: Config, base: Path, base_gguf: Path, adapter: Path, output: Path) -> None:
    if config.train.method == "full":
        merge(config, base_gguf, adapter, output)
        return
    with scratch_beside(output) as scratch:
        lora, patched = scratch / "lora.gguf", scratch / "lora.patched.gguf"
        convert_adapter(base, adapter, lora)
        patch_adapter(base_gguf, lora, patched)
        merge(config, base_gguf, patched, output)
