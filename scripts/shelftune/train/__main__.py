"""The train rule."""

import shutil
from functools import partial
from pathlib import Path

from filelock import FileLock

from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.models.chat.catalogue import format_for
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import open_model
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import progress, say
from shelftune.runtime.stage import run_stage
from shelftune.train.store import StoredRun, find_run


def _run(settings: Train, dataset: Path, study: Path, base: Checkpoint, run: StoredRun) -> None:
    from shelftune.compute.device import choose_device
    from shelftune.train.distributed import launch
    from shelftune.train.session import train_adapter

    with run.storing() as adapter:
        work = partial(train_adapter, dataset, study, base, settings, run.checkpoints, adapter)
        if settings.gpus == 1:
            work()
        else:
            launch(settings.gpus, choose_device(settings.device, settings.precision, base), work)


def train(
    config: Config, dataset: Path, study: Path, base: Path, adapter: Path, retrain: bool = False
) -> None:
    checkpoint = open_model(base)
    chat = format_for(checkpoint)
    run = find_run([dataset, study], checkpoint.identity, config.train, chat)
    run.save_recipe()
    with progress(f"Waiting for another process that trains in {run.folder}"):
        lock = FileLock(run.folder / "lock").acquire()
    with lock:
        if run.is_finished() and not retrain:
            say(f"This dataset was already trained with these settings: using {run.adapter}.")
        else:
            _run(config.train, dataset, study, checkpoint, run)
        with replacing(adapter) as scratch:
            shutil.copytree(run.adapter, scratch, copy_function=shutil.copyfile)
            chat.save(scratch)  # The serving template may have changed since training.


if __name__ == "__main__":
    run_stage(train)
