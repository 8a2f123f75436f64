"""Where a transformers tensor goes in a GGUF: its name there, and the order of its rows."""

import gguf

from shelftune.base.checkpoint import Checkpoint, StoredTensor
from shelftune.base.families import family_of
from shelftune.export.gguf_file import Values


class Layout:
    def __init__(self, base: Checkpoint) -> None:
        self.family = family_of(base)
        self.hyperparameters = self.family.hyperparameters(base.config)
        architectures = {name: arch for arch, name in gguf.MODEL_ARCH_NAMES.items()}
        self._names = gguf.get_tensor_name_map(
            architectures[self.family.architecture], int(self.hyperparameters["block_count"])
        )

    def name(self, original: str) -> str | None:
        found: str | None = self._names.get_name(original, try_suffixes=(".weight", ".bias"))
        return found

    def rows(self, name: str, tensor: StoredTensor) -> Values:
        """The tensor's values, with its rows ordered as those of GGUF tensor `name`.

        transformers rotates the two halves of a head against each other; llama.cpp, neighbours.
        """
        values = tensor.read()
        count_key = self.family.interleaved_heads.get(name.split(".")[-2])
        if count_key is None:
            return values
        heads = int(self.hyperparameters[count_key])
        halves = values.reshape(heads, 2, values.shape[0] // heads // 2, -1)
        return halves.swapaxes(1, 2).reshape(values.shape)
