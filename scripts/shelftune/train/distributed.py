"""Data-parallel training: torchrun starts a process for each GPU, and they sum their gradients."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import distributed

from shelftune.compute.device import Device
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.files import write_json
from shelftune.progress import log, say
from shelftune.stage import ERROR_PREFIX

USER_PREFIX = "shelftune: "
"""Marks a worker's lines for the user. Other lines are torchrun's, and are only logged."""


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


def summed(loss: float, weights: Sequence[torch.Tensor]) -> float:
    """Give each process the sum of all their gradients, and of their losses."""
    if size() == 1:
        return loss
    grads = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    flat = torch.cat([*(grad.flatten() for grad in grads), grads[0].new_tensor([loss])])
    distributed.all_reduce(flat)
    for weight, part in zip(weights, flat[:-1].split([w.numel() for w in weights]), strict=True):
        weight.grad = part.view_as(weight)
    return flat[-1].item()


@contextmanager
def joined(rendezvous: Path, device: Device) -> Iterator[None]:
    if device.place == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group(
        "nccl" if device.place == "cuda" else "gloo",
        rendezvous.as_uri(),
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    yield
    distributed.destroy_process_group()


def launch(settings: Train, device: Device, paths: Mapping[str, Path]) -> None:
    """Run the workers. They meet through a file, so that no port is open to the network."""
    processes = settings.gpus
    found = torch.cuda.device_count() if device.place == "cuda" else 1
    if device.kind != "cpu" and found < processes:
        raise UserError(f"`train.gpus` is {processes}, but torch finds {found}. Lower it.")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-P", "-m", "torch.distributed.run"]
        command += [
            f"--nproc-per-node={processes}",
            "--local-addr=127.0.0.1",
            "--rdzv-backend=c10d",
        ]
        command += ["--rdzv-conf=store_type=file", f"--rdzv-endpoint={scratch}/agent"]
        command += ["-m", "--", "shelftune.train.worker", f"--rendezvous={scratch}/workers"]
        command += [f"--log={scratch}/worker.log", *(f"--{k}={v}" for k, v in paths.items())]
        # torchrun puts workers in sessions of their own, where a killed build would not reach them.
        command += [f"--owner={os.getpid()}", f"--build={scratch}/build.json"]
        write_json(Path(scratch, "build.json"), {"config": {"train": settings.model_dump()}})
        error = "A training process failed. The stage's log has what torchrun said."
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as torchrun:
            for line in map(str.rstrip, torchrun.stderr or ()):
                (say if line.startswith(USER_PREFIX) else log)(line.removeprefix(USER_PREFIX))
                error = line.removeprefix(ERROR_PREFIX) if line.startswith(ERROR_PREFIX) else error
    if torchrun.returncode:
        raise UserError(error)
