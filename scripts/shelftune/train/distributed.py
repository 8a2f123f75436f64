"""Data-parallel training: one process for each GPU, and they sum their gradients."""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from datetime import timedelta
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from threading import Thread
from typing import Any, cast

import torch
from torch import distributed, multiprocessing
from torch.multiprocessing.spawn import ProcessException, spawn

from shelftune.compute.device import Device
from shelftune.errors import UserError
from shelftune.runtime.progress import log, say

LONGEST_WAIT = timedelta(days=7)
"""The others wait while the first process generates the rehearsal rows. NCCL allows 10 minutes."""


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def leader_first() -> Iterator[None]:
    """The first process runs the block before the others, so they find what it cached."""
    if rank():
        distributed.barrier()
    yield
    if not rank() and size() > 1:
        distributed.barrier()


def from_leader(tensor: torch.Tensor) -> torch.Tensor:
    """Give every process the first one's values, as each rounds a little differently."""
    if size() > 1:
        distributed.broadcast(tensor, 0)
    return tensor


def summed(loss: torch.Tensor, weights: Sequence[torch.Tensor]) -> torch.Tensor:
    """Give each process the sum of all their gradients, in place, and of their losses."""
    if size() == 1:
        return loss
    for weight in weights:
        weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
    grads = [cast(torch.Tensor, weight.grad).view(-1) for weight in weights]
    distributed.all_reduce(flat := torch.cat([*grads, loss[None]]))
    torch._foreach_copy_(grads, flat[:-1].split([len(grad) for grad in grads]))
    return flat[-1].clone()


class _Relay(io.TextIOBase):
    """Sends the first process's messages to the stage, which has the console and the log."""

    def __init__(self, messages: SimpleQueue[Any]) -> None:
        self._messages = messages

    def write(self, text: str) -> int:
        if text.strip() and not rank():
            self._messages.put(text.rstrip())
        return len(text)


def _end_with_parent() -> None:
    """A process that outlived a killed stage would hold its GPU. torch's SIGINT may be ignored."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _process(
    index: int,
    count: int,
    store: str,
    messages: SimpleQueue[Any],
    on_gpu: bool,
    work: Callable[[], None],
) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    if on_gpu:
        torch.cuda.set_device(index)
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo", store, LONGEST_WAIT, rank=index, world_size=count
    )
    try:
        with redirect_stderr(_Relay(messages)):
            work()
    except (UserError, OSError, MemoryError) as error:
        messages.put(error)
        raise
    distributed.destroy_process_group()


def _forward(messages: SimpleQueue[Any]) -> None:
    """Say what the processes have sent, and raise an error of theirs as the stage's own."""
    while not messages.empty():
        if isinstance(sent := messages.get(), Exception):
            raise sent
        say(sent)


def launch(count: int, device: Device, work: Callable[[], None]) -> None:
    """Run `work` in `count` processes. They meet through a file, so no port faces the network."""
    on_gpu = device.place == "cuda"
    found = torch.cuda.device_count() if on_gpu else 1
    if device.kind != "cpu" and found < count:
        raise UserError(f"`train.gpus` is {count}, but torch finds {found}. Lower it.")
    messages = multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = count, Path(scratch, "store").as_uri(), messages, on_gpu, work
        running = spawn(_process, arguments, count, join=False, daemon=True)
        try:
            while not running.join(timeout=1):
                _forward(messages)
        except ProcessException as error:
            log(str(error))
            raise UserError("A training process failed. The stage's log says why.") from error
        finally:
            _forward(messages)
