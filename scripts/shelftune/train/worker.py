"""One of the processes that torchrun starts for the train rule."""

import io
import sys
from contextlib import redirect_stderr
from pathlib import Path

from shelftune.compute.device import choose_device
from shelftune.compute.model import memory_advice
from shelftune.config.schema import Config
from shelftune.models.source import open_model
from shelftune.stage import run_stage
from shelftune.train import distributed
from shelftune.train.session import train_adapter


class _Speech(io.TextIOBase):
    """Passes on what the first process says, marked for the launcher."""

    def write(self, text: str) -> int:
        if sys.__stderr__ and not distributed.rank():
            for line in filter(None, text.splitlines()):
                sys.__stderr__.write(f"{distributed.SPEECH}{line}\n")
        return len(text)


def train_distributed(
    config: Config,
    dataset: Path,
    study: Path,
    base: Path,
    checkpoints: Path,
    adapter: Path,
    meeting: Path,
) -> None:
    checkpoint = open_model(base)
    device = choose_device(config.train.device, config.train.precision, checkpoint)
    advice = memory_advice(checkpoint, config.train)
    with distributed.joined(meeting, device), redirect_stderr(_Speech()), advice:
        train_adapter(dataset, study, checkpoint, config.train, checkpoints, adapter)


if __name__ == "__main__":
    run_stage(train_distributed)
