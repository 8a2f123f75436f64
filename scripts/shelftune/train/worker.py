"""One of the processes that torchrun starts for the train rule."""

import io
import os
import sys
import threading
from contextlib import redirect_stderr, suppress
from pathlib import Path

import psutil

from shelftune.base.source import open_model
from shelftune.compute.device import choose_device
from shelftune.compute.model import memory_advice
from shelftune.config.schema import Config
from shelftune.stage import run_stage
from shelftune.train import team
from shelftune.train.session import train_adapter


class _Speech(io.TextIOBase):
    """Passes on what the first process says, marked for the launcher."""

    def write(self, text: str) -> int:
        if sys.__stderr__ and not team.rank():
            for line in filter(None, text.splitlines()):
                sys.__stderr__.write(f"{team.SPEECH}{line}\n")
        return len(text)


def train_in_team(
    config: Config,
    dataset: Path,
    study: Path,
    base: Path,
    checkpoints: Path,
    adapter: Path,
    meeting: Path,
    owner: int,
) -> None:
    checkpoint = open_model(base)
    device = choose_device(config.train.device, config.train.precision, checkpoint)
    _end_with(owner)
    with team.joined(meeting, device), redirect_stderr(_Speech()), memory_advice():
        train_adapter(dataset, study, checkpoint, config.train, checkpoints, adapter)


def _end_with(owner: int) -> None:
    """torchrun puts workers in sessions of their own, where a killed build would not reach them."""

    def wait() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(owner).wait()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    run_stage(train_in_team)
