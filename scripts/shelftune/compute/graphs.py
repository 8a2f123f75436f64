"""Capturing GPU work as CUDA graphs, so that the host launches many kernels with one call."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from shelftune.compute.device import Device

Work = Callable[[], object]


@cache
def _stream(gpu: Any) -> Any:
    """One for the whole process, because cuBLAS keeps a workspace for each stream."""
    return gpu.Stream()


@contextmanager
def on_capture_stream(device: Device) -> Iterator[None]:
    gpu, before = device.gpu, device.gpu.current_stream()
    _stream(gpu).wait_stream(before)
    try:
        with gpu.stream(_stream(gpu)):
            yield
    finally:
        before.wait_stream(_stream(gpu))


def _capture(gpu: Any, pool: object, work: Work) -> Work:
    graph = gpu.CUDAGraph()
    try:
        # With several GPUs, NCCL's own thread calls CUDA during the capture.
        with gpu.graph(graph, pool=pool, stream=_stream(gpu), capture_error_mode="thread_local"):
            work()
    except RuntimeError:
        # If CUDA rejected the capture, torch's allocator is still in it, and frees nothing.
        with suppress(RuntimeError):
            gpu.memory._cuda_endAllocateToPool(gpu.current_device(), pool)
        raise
    replay: Work = graph.replay
    return replay


def as_graphs(device: Device, works: Sequence[Work]) -> list[Work]:
    """For each work, a function that repeats its kernels on the same tensors.

    The graphs share their memory, so give the largest first, and use one's results before you
    replay another. All the work is first run twice: to compile and tune its kernels, and then to
    raise an error if it waits for the GPU.
    """
    gpu, pool = device.gpu, device.gpu.graph_pool_handle()
    with on_capture_stream(device), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        try:
            for mode in ("default", "error"):
                gpu.set_sync_debug_mode(mode)
                for work in works:
                    work()
        finally:
            gpu.set_sync_debug_mode("default")
        return [_capture(gpu, pool, work) for work in works]
