"""Running the export stages in this process."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.export.base_gguf import convert_base
from shelftune.export.lora_gguf import convert_adapter
from shelftune.export.merge import merge
from shelftune.export.patch_lora import patch_adapter
from shelftune.models.source import record_model


def export(base, adapter: Path, folder: Path, quantize="F16"):
    """Writes base.gguf, lora.gguf, lora.patched.gguf and merged.gguf. Returns the last."""
    record, update = folder / "base.json", adapter
    record_model(record, base)
    convert_base(record, folder / "base.gguf")
    if is_lora(adapter):
        update = folder / "lora.patched.gguf"
        convert_adapter(record, adapter, folder / "lora.gguf")
        patch_adapter(folder / "base.gguf", folder / "lora.gguf", update)
    return merged(folder / "base.gguf", update, folder / "merged.gguf", quantize)


def is_lora(adapter):
    return (adapter / "adapter_config.json").exists()


def merged(base, update, output, quantize):
    merge(Config(export={"quantize": quantize}), base, update, output)
    return output
