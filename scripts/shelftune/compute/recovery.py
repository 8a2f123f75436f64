"""Retrying with a smaller batch after a GPU runs out of memory."""

import gc
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

import torch

from shelftune.compute.cpu_workers import in_workers
from shelftune.runtime.progress import say

Item = TypeVar("Item")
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


class RowLimit:
    """The most rows that a batch may have. It falls each time that memory runs out."""

    def __init__(self) -> None:
        self.rows = sys.maxsize

    def _lower(self, failed: int) -> bool:
        if failed > 1:
            self.rows = failed * 2 // 3
            say(f"The GPU ran out of memory with {failed} prompts. Continuing with {self.rows}.")
        return failed > 1

    def run(
        self, work: Callable[..., list[Result]], batches: list[Sequence[Item]], workers: int
    ) -> dict[Item, Result]:
        """Each item's result. A batch that is over the limit is done in parts."""

        def in_parts(batch: Sequence[Item]) -> list[Result]:
            done: list[Result] = []

            def rest() -> Sequence[Item]:
                return batch[len(done) :][: self.rows]

            while len(done) < len(batch):
                done += until_it_fits(lambda: work(rest()), lambda: self._lower(len(rest())))
            return done

        results = in_workers(in_parts, batches, workers)
        return dict(zip(chain(*batches), chain(*results), strict=True))
