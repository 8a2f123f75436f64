"""Capturing GPU work as CUDA graphs, so that the host launches many kernels with one call."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shelftune.compute.device import Device


class Graphs:
    """Graphs that share their memory. Use one graph's results before you replay another.

    Warm all the work up before the first capture, as only graphs can use the graphs' memory.
    """

    def __init__(self, device: Device) -> None:
        self._gpu = device.gpu
        self._stream, self._pool = self._gpu.Stream(), self._gpu.graph_pool_handle()

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        self._stream.wait_stream(self._gpu.current_stream())
        try:
            with self._gpu.stream(self._stream):
                yield
        finally:
            self._gpu.current_stream().wait_stream(self._stream)

    def warm_up(self, work: Callable[[], object]) -> None:
        """Run `work` twice: to compile its kernels, then to raise an error if it waits for the GPU.

        A wait would also fail a capture, but could leave torch's allocator unusable.
        """
        with self._on_own_stream(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Synchronization debug mode")
            work()
            self._gpu.set_sync_debug_mode("error")
            try:
                work()
            finally:
                self._gpu.set_sync_debug_mode("default")

    def capture(self, work: Callable[[], object]) -> Callable[[], None]:
        """Return a function that repeats the kernels of `work`, on the same tensors."""
        graph = self._gpu.CUDAGraph()
        # With several GPUs, NCCL's own thread calls CUDA during the capture.
        options = {"stream": self._stream, "capture_error_mode": "thread_local"}
        with self._on_own_stream(), self._gpu.graph(graph, pool=self._pool, **options):
            work()
        replay: Callable[[], None] = graph.replay
        return replay
