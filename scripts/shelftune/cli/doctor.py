"""`shelftune doctor`: what would stop a build here, and how to fix it."""

import shutil
from collections.abc import Callable
from pathlib import Path

import psutil

from shelftune.compute.base import check_supported
from shelftune.compute.hardware.size import gib
from shelftune.compute.resources import check_resources
from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.extract.shelf.library import library_files
from shelftune.models.blob import find_gguf
from shelftune.models.source import model_settings
from shelftune.ollama.placement import ollama_host, publishes_on_box
from shelftune.ollama.server import running_client
from shelftune.runtime.driver import nvidia_gpus, usable_gpu
from shelftune.runtime.progress import counted
from shelftune.workflow import guards, served
from shelftune.workflow.remote.link import Link
from shelftune.workflow.remote.ready import check_ollama_from_box, usable_gpu_on_box


def _books(config: Config) -> str:
    library = guards.resolve_library(config)
    if library == guards.SAMPLE:
        return f"none in {config.library}/, so the sample is used"
    return f"{counted(len(library_files(library, config.extract)), 'file')} in {library}"


def _gpu(config: Config) -> str:
    """Check the GPU of the machine that will train."""
    wanted, host = config.train.device, config.ssh.host
    found = usable_gpu_on_box(config.ssh) if host else {} if wanted == "cpu" else usable_gpu()
    where = f"on {host}: " if host else ""
    if wanted == "cpu" or (wanted == "auto" and not found):
        return f"{where}none is used, so the CPU trains"
    if "fault" in found:
        raise UserError(
            f"{where}{found['fault']}. Install the torch build for its driver (docs/install.md), "
            "or set `train.device: cpu`."
        )
    if not found:
        raise UserError(
            f"{where}there is no GPU, and `train.device` is {wanted}. Install the GPU's driver, "
            "name a machine that has one in `ssh.host` (docs/ssh.md), or set `preset: small`."
        )
    if not host:
        from shelftune.compute.device import choose_kind

        choose_kind(wanted)
    return where + found["gpu"]


def _memory(config: Config) -> str:
    free = gib(shutil.disk_usage(Path.cwd()).free)
    return f"{gib(psutil.virtual_memory().total)} of RAM, and {free} of free disk"


def _base(config: Config) -> str:
    gguf, _ = find_gguf(config, Link(config.ssh).blob if config.ssh.host else None)
    if config.base.gguf_alone:
        return f"{gguf} is there, and is checked when a build unpacks it"
    base = model_settings(config.base.model, config.base.revision, "base.model")
    check_supported(base)
    return check_resources(config, base, trains_here=not config.ssh.host)


def _ollama(config: Config) -> str:
    served.check_ollama(config)
    if client := running_client(ollama_host(config)):
        if publishes_on_box(config):
            check_ollama_from_box(config)
        return f"version {client.version()} at {client.url}"
    if shutil.which("ollama"):
        return "installed; a build starts it when it needs it"
    return f"not on PATH; a build fetches a copy for the {'GPU' if nvidia_gpus() else 'CPU'}"


CHECKS: dict[str, Callable[[Config], str]] = {
    "books": _books,
    "GPU": _gpu,
    "machine": _memory,
    "base": _base,
    "Ollama": _ollama,
}


def doctor() -> None:
    config = load_config({})
    print(f"ok    config   {config.name}, with the preset {config.preset}")
    failed = 0
    for name, check in CHECKS.items():
        try:
            print(f"ok    {name:9}{check(config)}", flush=True)
        except UserError as error:
            print(f"FIX   {name:9}{error}", flush=True)
            failed += 1
    if failed:
        raise UserError(f"{counted(failed, 'check')} failed. Each line above says what to do.")
