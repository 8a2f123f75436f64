"""The merge rule: base + scale * B A, or a fully trained model's weights, a few rows at a time."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gguf import GGML_QUANT_SIZES, LlamaFileType

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export.chat_keys import trained_chat_keys
from shelftune.export.lora_gguf import ALPHA, RETRAIN, convert_adapter
from shelftune.export.patch_lora import patch_adapter, placed_factors
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.dialect import standardized
from shelftune.models.gguf.file import Tensor, TensorType, Values, computed, read_gguf, write_gguf
from shelftune.models.to_gguf import ToGguf, is_matrix
from shelftune.runtime.files import replacing, scratch_beside
from shelftune.runtime.programs import quantizer
from shelftune.runtime.progress import amount, log, progress, say
from shelftune.runtime.stage import run_stage

ReadRows = Callable[[slice], Values]
Update = tuple[dict[str, ReadRows], dict[str, Any]]
"""The new values of each tensor that changes, and the keys that change with them."""


def _sum(weight: Tensor, a: Tensor, b: Tensor, alpha: float) -> ReadRows:
    def values(rows: slice) -> Values:
        update = (b.values(rows) * (alpha / a.shape[0])) @ a.values()
        update += weight.values(rows)
        return update

    return values


def _adapted(lora: Path, weights: Mapping[str, Tensor]) -> Update:
    metadata, factors = read_gguf(lora)
    sums = {
        name: _sum(weights[name], a, b, metadata[ALPHA].value)
        for name, (a, b) in placed_factors(factors, weights).items()
    }
    return sums, {key: item for key, item in metadata.items() if key.startswith("tokenizer")}


def _replaced(model: Path, weights: Mapping[str, Tensor]) -> Update:
    trained = {t.name: t for t in ToGguf(Checkpoint(str(model), model, "")).tensors()}
    if "output.weight" in weights:  # Some converters write a tied head out.
        trained.setdefault("output.weight", trained["token_embd.weight"])
    for name, tensor in trained.items():
        if name not in weights or weights[name].shape != tensor.shape:
            raise UserError(f"Trained tensor {name} has no place in the base. {RETRAIN}")
    return {name: tensor.values for name, tensor in trained.items()}, trained_chat_keys(model)


def _merged(
    weights: Mapping[str, Tensor], new: Mapping[str, ReadRows], wanted: TensorType, *, widen: bool
) -> Iterator[Tensor]:
    """An unchanged tensor keeps its type, unless a smaller one is wanted or it must be widened."""
    for name, weight in weights.items():
        fits = weight.shape[-1] % GGML_QUANT_SIZES[wanted][0] == 0
        type_ = (
            (wanted if fits else TensorType.F16) if is_matrix(name, weight.shape) else weight.type
        )
        is_16_bit = weight.type in (TensorType.F16, TensorType.BF16)
        retyped = wanted != TensorType.F16 if is_16_bit else widen or weight.type == TensorType.F32
        if name in new or (retyped and type_ != weight.type):
            yield computed(name, weight.shape, type_, new.get(name, weight.values))
        else:
            yield weight


def _quantize(source: Path, kind: str, output: Path) -> None:
    command = quantizer()
    with replacing(output) as scratch, progress(f"Quantizing to {kind}"):
        done = subprocess.run([command, source, scratch, kind], capture_output=True)
        log(said := done.stderr.decode(errors="replace").strip())
        if done.returncode:
            raise UserError(
                f"llama-quantize failed: {said.splitlines()[-1:]}. Check the free disk space, "
                "or set `export.quantize` to F16 or Q8_0, which do not need it."
            )


def merge(config: Config, base: Path, update: Path, output: Path) -> None:
    """Sums are rounded to F16, and quantized only then. bf16 would lose much of a small update."""
    metadata, weights = read_gguf(base)
    new, keys = (_replaced if update.is_dir() else _adapted)(update, weights)
    kind = config.export.quantize
    own: str = "F16" if config.export.needs_llama_cpp else kind
    if not any(weight.type == TensorType.MXFP4 for weight in weights.values()):
        keys["general.file_type"] = int(LlamaFileType[f"MOSTLY_{own}"])
    merged = _merged(weights, new, getattr(TensorType, own), widen=own != kind)
    metadata, named = standardized(metadata | keys, {tensor.name: tensor for tensor in merged})
    tensors = list(named.values())
    if own == kind:
        write_gguf(output, metadata, tensors)
    else:
        with scratch_beside(output) as wide:
            write_gguf(wide, metadata, tensors)
            _quantize(wide, kind, output)
    size = amount(output.stat().st_size, "bytes")
    say(f"Merged {len(new)} updates into {output} ({kind}, {size}).")


def export_model(config: Config, base: Path, base_gguf: Path, adapter: Path, output: Path) -> None:
    """All the export rules in one call, for use outside Snakemake: on the box, and in a trial."""
    if config.train.method == "full":
        merge(config, base_gguf, adapter, output)
        return
    with scratch_beside(output) as scratch:
        lora, patched = scratch / "lora.gguf", scratch / "lora.patched.gguf"
        convert_adapter(base, adapter, lora)
        patch_adapter(base_gguf, lora, patched)
        merge(config, base_gguf, patched, output)


if __name__ == "__main__":
    run_stage(merge)
