"""The merge rule: base + scale * B A, with one tensor in memory at a time."""

from functools import partial
from pathlib import Path

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, LlamaFileType

from shelftune.config.schema import Config
from shelftune.export.gguf_file import (
    Tensor,
    Values,
    computed,
    entry,
    read_gguf,
    write_gguf,
)
from shelftune.export.lora_gguf import ALPHA
from shelftune.export.patch_lora import placed_factors
from shelftune.progress import amount, say
from shelftune.stage import run_stage


def _updated(weight: Tensor, a: Tensor, b: Tensor, alpha: float) -> Values:
    update = (b.values() * (alpha / a.shape[0])) @ a.values()
    update += weight.values()
    return update


def merge(config: Config, base: Path, lora: Path, output: Path) -> None:
    """Sums are rounded once, to F16 or the chosen type. bf16 would lose much of a small update."""
    metadata, weights = read_gguf(base)
    adapter_metadata, factors = read_gguf(lora)
    placed = placed_factors(factors, weights)
    wanted = GGMLQuantizationType[config.export.quantize]
    tensors = []
    for name, weight in weights.items():
        fits = weight.shape[-1] % GGML_QUANT_SIZES[wanted][0] == 0
        type_ = wanted if len(weight.shape) > 1 and fits else weight.type
        if name in placed:
            values = partial(_updated, weight, *placed[name], adapter_metadata[ALPHA].value)
            tensors.append(computed(name, weight.shape, type_, values))
        elif type_ != weight.type:
            tensors.append(computed(name, weight.shape, type_, weight.values))
        else:
            tensors.append(weight)
    metadata["general.file_type"] = entry(int(LlamaFileType[f"MOSTLY_{wanted.name}"]))
    metadata |= {key: item for key, item in adapter_metadata.items() if key.startswith("tokenizer")}
    write_gguf(output, metadata, tensors)
    size = amount(output.stat().st_size, "bytes")
    say(f"Merged {len(placed)} updates into {output} ({wanted.name}, {size}).")


if __name__ == "__main__":
    run_stage(merge)
