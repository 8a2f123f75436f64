"""Running independent micro-batches of one model side by side on a CPU.

Threads that share a small matrix product wait for each other. With a micro-batch each, they do not.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each worker reads all the weights, so many would starve each other of memory bandwidth.
MOST_WORKERS = 4


def worker_count(place: str) -> int:
    return min(torch.get_num_threads(), MOST_WORKERS) if place == "cpu" else 1


def even_parts(jobs: Sequence[Job], count: int) -> list[Sequence[Job]]:
    return [jobs[len(jobs) * n // count : len(jobs) * (n + 1) // count] for n in range(count)]


@cache
def _pool(workers: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "worker", torch.set_num_threads, (threads,))


def in_workers(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    """The results in the jobs' order. `work` sets its own grad mode, which is a thread's own."""
    if workers == 1 or len(jobs) == 1:
        return map(work, jobs)
    return _pool(workers, max(1, torch.get_num_threads() // workers)).map(work, jobs)
