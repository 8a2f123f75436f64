"""Running independent passes of one model side by side on a CPU.

Threads that share a small matrix product wait for each other. With a pass each, they do not.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each lane reads all the weights, so many would starve each other of memory bandwidth.
MOST_LANES = 4


def lane_count(place: str) -> int:
    return min(torch.get_num_threads(), MOST_LANES) if place == "cpu" else 1


def even_parts(jobs: Sequence[Job], count: int) -> list[Sequence[Job]]:
    return [jobs[len(jobs) * n // count : len(jobs) * (n + 1) // count] for n in range(count)]


@cache
def _pool(lanes: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(lanes, "lane", torch.set_num_threads, (threads,))


def in_lanes(work: Callable[[Job], Result], jobs: Sequence[Job], lanes: int) -> Iterator[Result]:
    """The results in the jobs' order. `work` sets its own grad mode, which is a thread's own."""
    if lanes == 1 or len(jobs) == 1:
        return map(work, jobs)
    return _pool(lanes, max(1, torch.get_num_threads() // lanes)).map(work, jobs)
