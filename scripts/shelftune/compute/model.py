"""Loading a model onto a device."""

import ctypes
import logging
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from shelftune.compute.cpu_workers import worker_count
from shelftune.compute.delta_net import check_delta_rule
from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import choose_quant, ways_to_shrink
from shelftune.compute.recovery import is_out_of_memory
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.checkpoint import HEAD, TEXT_NAMES, Checkpoint
from shelftune.runtime.progress import progress

# transformers and peft choose their classes at run time, and type them loosely.
Model = Any


def _keep_freed_memory() -> None:
    """glibc hands each large freed tensor back to the kernel, and the next is paged in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)


def model_config(checkpoint: Checkpoint) -> Any:
    """transformers' config object for the model's text part."""
    from transformers import AutoConfig

    whole = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    config = whole.get_text_config()
    if packing := getattr(whole, "quantization_config", None):
        config.quantization_config = packing
    if HEAD in checkpoint.tensors or checkpoint.is_multimodal:
        config.tie_word_embeddings = not checkpoint.has_own_head
    return config


def _load(checkpoint: Checkpoint, device: Device, quant: str | None) -> Model:
    import transformers

    if checkpoint.quantization == "mxfp4":
        from shelftune.compute.gpt_oss import load_packed

        return load_packed(checkpoint, device)
    options = {}
    if quant and not checkpoint.quantization:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=quant == "4bit",
            load_in_8bit=quant == "8bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
        )
    loader: Model = transformers.AutoModelForCausalLM
    try:
        model, loaded = loader.from_pretrained(
            checkpoint.folder,
            config=model_config(checkpoint),
            key_mapping=TEXT_NAMES if checkpoint.is_multimodal else None,
            dtype=device.dtype,
            device_map={"": torch.empty(0, device=device.place).device},
            output_loading_info=True,
            trust_remote_code=False,
            # Otherwise transformers fetches GPU kernels from the hub, which are for inference only.
            use_kernels=False,
            **options,
        )
    except ValueError as error:
        raise UserError(
            f"transformers cannot load {checkpoint.name}, and shelftune runs no code that comes "
            f"with a model. Choose another. It said: {str(error).splitlines()[0]}"
        ) from error
    if missing := sorted(loaded["missing_keys"]):
        raise UserError(f"{checkpoint.name} lacks the tensor {missing[0]}. Get the model again.")
    for layer in model.modules():
        if hasattr(layer, "compute_dtype"):
            layer.compute_dtype, layer.compute_type_is_set = device.dtype, True
            # With AVX512-BF16, bitsandbytes repacks the weights in a form with no backward pass.
            layer.support_avx512bf16_for_cpu = False
    return model


def load_model(checkpoint: Checkpoint, device: Device, quant: str | None = None) -> Model:
    _keep_freed_memory()
    with progress(f"Loading {checkpoint.name}"):
        # On some CPUs, importing bitsandbytes would fetch a kernel for inference from the hub.
        os.environ["LOCAL_KERNELS"] = f"kernels-community/quantization-bitsandbytes={os.devnull}"
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        warnings.filterwarnings("ignore", module=r"bitsandbytes|fla\.")
        logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
        model = _load(checkpoint, device, quant).eval()
    check_delta_rule(model.config, device)
    return model


@contextmanager
def memory_advice(base: Checkpoint, settings: Train) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        ways = ways_to_shrink(settings, choose_quant(base, settings, None))
        raise UserError(
            "The GPU ran out of memory, even with the smallest batch. Close what else uses it "
            f"(`ollama ps` lists loaded models), set `train.recompute: true`, {ways}."
        ) from error


def model_workers(model: Model) -> int:
    """A layer in 8 bits keeps state during a pass, so passes cannot share it."""
    return 1 if getattr(model, "is_loaded_in_8bit", False) else worker_count(model.device.type)
