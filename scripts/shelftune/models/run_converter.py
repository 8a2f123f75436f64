"""Runs llama.cpp's converter, in a separate process because it needs its own version of gguf.

    run_converter.py model|header MODEL OUTPUT < KEYS
    run_converter.py adapter MODEL OUTPUT ADAPTER

`header` needs no weights, and writes none. KEYS is JSON: the tokenizer keys to write in place
of the converter's, if it holds any. The converter knows a tokenizer only by a list of hashes, and
without a tokenizer.model it gives every piece of a SentencePiece vocabulary one score.
"""

import json
import runpy
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Settings = dict[str, Any]

EARLIER_LAYER_TYPES = {
    "granitemoehybrid": {"full_attention": "attention", "linear_attention": "mamba"}
}
"""transformers has renamed these since the converter was written."""


def _as_published(
    load: Callable[..., Settings], folder: Path, *more: Any, **named: Any
) -> Settings:
    """transformers adds a config's defaults, which the converter needs, and rewrites its values."""
    settings, own = load(folder, *more, **named), json.loads((folder / "config.json").read_bytes())
    text = settings.get("text_config", settings)
    kinds = own.get("text_config", own).get("layer_types") or text.get("layer_types")
    names = EARLIER_LAYER_TYPES.get(own["model_type"], {})
    text |= {"layer_types": [names.get(kind, kind) for kind in kinds]} if kinds else {}
    return {**own, **settings}


def _check_architecture(kind: str, stated: str) -> None:
    """transformers goes by `model_type`, and the converter by `architectures`."""
    from transformers.models.auto import modeling_auto

    own = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(kind)
    if not own:
        raise SystemExit(f"transformers has no language model of the type {kind}")
    if stated not in (own, modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(kind)):
        raise SystemExit(f"its config.json names {stated}, and transformers would load {own}")


def _add_keys(writer: Any, keys: Settings) -> None:
    adders = {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32}
    for key, value in keys.items():
        adders.get(type(value), writer.add_array)(key, value)


def main(job: str, folder: Path, output: Path, adapter: Path | None = None) -> None:
    import conversion
    import gguf
    import torch

    base = conversion.ModelBase
    base.load_hparams = staticmethod(partial(_as_published, base.load_hparams))
    settings = base.load_hparams(folder, False)
    stated = conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    _check_architecture(settings["model_type"], stated)
    kind = conversion.get_model_class(stated)
    kind.no_mtp = True  # transformers has no layers for multi-token prediction.
    if job == "adapter":
        sys.argv[1:] = [f"--base={folder}", f"--outfile={output}", "--outtype=f32", str(adapter)]
        runpy.run_module("convert_lora_to_gguf", run_name="__main__")
        return
    with torch.inference_mode():
        model = kind(folder, gguf.LlamaFileType.MOSTLY_F16, output, hparams=settings)
        if keys := json.load(sys.stdin):
            model.set_vocab = partial(_add_keys, model.gguf_writer, keys)
        (model.write_vocab if job == "header" else model.write)()


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
