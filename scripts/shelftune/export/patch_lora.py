"""The patch_lora rule: give the adapter base.gguf's names, and check that each tensor fits.

llama-export-lora skips a tensor that the base lacks, and exits 0. Here that is an error.
"""

from collections.abc import Mapping
from pathlib import Path

from shelftune.errors import UserError
from shelftune.export.lora_gguf import RETRAIN
from shelftune.models.dialect import DIALECTS, in_dialect
from shelftune.models.gguf.file import ARCHITECTURE, Tensor, computed, read_gguf, write_gguf
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage


def placed_factors(
    adapter: Mapping[str, Tensor], base: Mapping[str, Tensor]
) -> dict[str, tuple[Tensor, Tensor]]:
    """The factors A and B of each base tensor that the adapter changes."""
    if not adapter:
        raise UserError(f"The adapter has no tensors. {RETRAIN}")
    placed = {}
    for name in adapter:
        target, _, factor = name.rpartition(".")
        if target not in base or factor not in ("lora_a", "lora_b"):
            raise UserError(f"Adapter tensor {name} has no place in the base. {RETRAIN}")
        a, b = adapter.get(f"{target}.lora_a"), adapter.get(f"{target}.lora_b")
        if a is None or b is None:
            raise UserError(f"Adapter tensor {name} lacks its other factor. {RETRAIN}")
        if b.shape[1:] != a.shape[:1] or b.shape[:1] + a.shape[1:] != base[target].shape:
            raise UserError(
                f"Adapter tensors {b.name} {b.shape} and {a.name} {a.shape} do not multiply to "
                f"the base's shape {base[target].shape}. {RETRAIN}"
            )
        placed[target] = a, b
    return placed


def patch_adapter(base: Path, lora: Path, output: Path) -> None:
    base_metadata, base_tensors = read_gguf(base)
    metadata, tensors = read_gguf(lora)
    architecture, own = base_metadata[ARCHITECTURE].value, metadata[ARCHITECTURE].value
    if DIALECTS.get(architecture, architecture) != own:
        raise UserError(
            f"{base} is a {architecture} model, and the adapter is for {own}. {RETRAIN}"
        )
    checked = [
        computed(in_dialect(architecture, name), tensor.shape, tensor.type, tensor.values)
        for name, tensor in tensors.items()
    ]
    placed = placed_factors({tensor.name: tensor for tensor in checked}, base_tensors)
    write_gguf(output, metadata | {ARCHITECTURE: base_metadata[ARCHITECTURE]}, checked)
    say(f"All {len(placed)} of the adapter's updates fit {base}.")


if __name__ == "__main__":
    run_stage(patch_adapter)
