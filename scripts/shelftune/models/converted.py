"""GGUFs from llama.cpp's own converter, for an architecture that is not in families.py.

It is slower than ours and holds whole tensors in memory, so its results are kept in the store.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from shelftune.folders import STORE
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.families import unsupported
from shelftune.models.gguf.file import Metadata, Tensor, read_gguf
from shelftune.models.llama_cpp_source import RELEASE, llama_cpp_source
from shelftune.models.vocabulary import pre_tokenizer_name, vocabulary_keys
from shelftune.runtime.files import digest, replacing
from shelftune.runtime.progress import log, progress


def _tokenizer_keys(base: Checkpoint) -> dict[str, Any]:
    """Empty for a tokenizer that only llama.cpp's converter knows."""
    tokenizer = base.tokenizer
    known = tokenizer.get("model", {}).get("byte_fallback") or pre_tokenizer_name(tokenizer)
    return vocabulary_keys(base) if known else {}


def _convert(job: str, base: Checkpoint, output: Path, *adapter: Path) -> None:
    source, script = llama_cpp_source(), Path(__file__).with_name("run_converter.py")
    settings = {"PYTHONPATH": f"{source}{os.pathsep}{source / 'gguf-py'}", "HF_HUB_OFFLINE": "1"}
    with progress(f"Running llama.cpp's converter on the {job}"):
        done = subprocess.run(
            [sys.executable, "-P", script, job, base.folder, output, *adapter],
            env=os.environ | settings,
            input="" if adapter else json.dumps(_tokenizer_keys(base)),
            capture_output=True,
            text=True,
        )
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"it ended with {done.returncode}"]
        log("\n".join(lines[-20:]))
        kind = base.config.get("model_type")
        problem = f"has the architecture {kind}, and llama.cpp's converter says {lines[-1]!r}"
        raise unsupported(base.name, problem)


def check_convertible(base: Checkpoint) -> None:
    """Ask the converter whether it accepts the base's settings. This needs no weights."""
    if base.quantization not in (None, "4bit", "8bit"):
        raise unsupported(base.name, f"is already quantized with {base.quantization}")
    if not base.quantization:  # Otherwise its original is checked, and converted.
        with tempfile.TemporaryDirectory() as scratch:
            _convert("header", base, Path(scratch, "header.gguf"))


def converted_base(base: Checkpoint) -> Path:
    path = (STORE / "bases" / base.identity / f"{digest(RELEASE)}.gguf").absolute()
    if not path.exists():
        with replacing(path) as scratch:
            _convert("model", base, scratch)
    return path


def converted_adapter(base: Checkpoint, adapter: Path) -> tuple[Metadata, dict[str, Tensor]]:
    """The tensors are held in memory, since an adapter is small."""
    with tempfile.TemporaryDirectory() as scratch:
        _convert("adapter", base, output := Path(scratch, "lora.gguf"), adapter)
        metadata, tensors = read_gguf(output)
        return metadata, {
            name: Tensor(name, tensor.shape, tensor.type, tensor.stored(slice(None)).__getitem__)
            for name, tensor in tensors.items()
        }
