"""The train rule."""

import shutil
from pathlib import Path

from filelock import FileLock

from shelftune.config.model import Train
from shelftune.config.schema import Config
from shelftune.files import remove, replacing
from shelftune.models.source import open_model
from shelftune.progress import progress, say
from shelftune.stage import run_stage
from shelftune.train.store import run_folder


def _run(
    settings: Train, dataset: Path, study: Path, base: Path, checkpoints: Path, adapter: Path
) -> None:
    from shelftune.compute.device import choose_device
    from shelftune.compute.model import memory_advice
    from shelftune.train import distributed

    model = open_model(base)
    if settings.gpus > 1:
        paths = {"dataset": dataset, "study": study, "base": base}
        device = choose_device(settings.device, settings.precision, model)
        distributed.launch(
            settings.gpus, device, paths | {"checkpoints": checkpoints, "adapter": adapter}
        )
    else:
        from shelftune.train.session import train_adapter

        with memory_advice(model, settings):
            train_adapter(dataset, study, model, settings, checkpoints, adapter)


def train(config: Config, dataset: Path, study: Path, base: Path, adapter: Path) -> None:
    checkpoint = open_model(base)
    folder = run_folder([dataset, study], checkpoint.identity, config.train)
    finished, checkpoints = folder / "adapter", folder / "checkpoints"
    folder.mkdir(parents=True, exist_ok=True)
    with progress(f"Waiting for another process that trains in {folder}"):
        lock = FileLock(folder / "lock").acquire()
    with lock:
        if finished.exists():
            say(f"This dataset was already trained with these settings: using {finished}.")
        else:
            with replacing(finished) as scratch:
                _run(config.train, dataset, study, base, checkpoints, scratch)
            remove(checkpoints)
        with replacing(adapter) as scratch:
            shutil.copytree(finished, scratch, copy_function=shutil.copyfile)


if __name__ == "__main__":
    run_stage(train)
