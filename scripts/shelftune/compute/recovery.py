"""Retrying with a smaller batch after a GPU runs out of memory."""

import gc
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def is_out_of_memory(error: BaseException) -> bool:
    """Apple's backend, cuBLAS and Triton report it as a plain RuntimeError."""
    words = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)


def until_it_fits(work: Callable[[], Result], shrink: Callable[[], bool]) -> Result:
    """Repeat `work` for as long as it runs out of memory, and `shrink` finds a way to need less."""
    while True:
        try:
            return work()
        except RuntimeError as error:
            if not is_out_of_memory(error) or not shrink():
                raise
        # Only here has the traceback let go of the failed attempt's tensors.
        gc.collect()
        torch.cuda.empty_cache()
