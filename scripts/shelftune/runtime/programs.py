"""Outside programs: from PATH, or else from conda-forge at the version pinned in envs/."""

import asyncio
import shutil
from pathlib import Path

import yaml
from filelock import FileLock

from shelftune.errors import UserError
from shelftune.folders import BUNDLE, user_cache
from shelftune.runtime.driver import nvidia_gpus
from shelftune.runtime.files import digest, remove
from shelftune.runtime.progress import progress, say


def program(name: str, environment: str) -> Path:
    """The path of program `name`, fetching envs/`environment`.yaml if PATH lacks it."""
    found = shutil.which(name)
    return Path(found) if found else fetch_environment(environment) / "bin" / name


def quantizer() -> Path:
    return program("llama-quantize", "llama.cpp")


def fetch_environment(environment: str) -> Path:
    """Prefer envs/`environment`.cuda.yaml, if that exists and the machine has an NVIDIA GPU."""
    if (BUNDLE / "envs" / f"{environment}.cuda.yaml").exists() and nvidia_gpus():
        try:
            return _fetch_pinned(f"{environment}.cuda")
        except UserError as error:
            say(f"{error}\nUntil then, the build of {environment} for the CPU is used.")
    return _fetch_pinned(environment)


def _fetch_pinned(environment: str) -> Path:
    pins = yaml.safe_load((BUNDLE / "envs" / f"{environment}.yaml").read_text("utf-8"))
    return fetch_packages(environment, pins["channels"], pins["dependencies"])


def fetch_packages(environment: str, channels: list[str], specs: list[str]) -> Path:
    """Install an environment in the user's cache, once, and return its folder.

    Programs never share one: Ollama crashes when it finds llama.cpp's libggml beside its own.
    """
    pins = {"channels": channels, "dependencies": specs}
    prefix = user_cache() / "programs" / f"{environment}-{digest(pins)[:8]}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with progress(f"Fetching {environment}"), FileLock(f"{prefix}.lock"):
        if not complete.exists():
            say(f"Fetching {environment} from conda-forge into {prefix}")
            remove(prefix)
            try:
                asyncio.run(_install(channels, specs, prefix))
            except Exception as error:  # rattler's errors share no base class.
                raise UserError(
                    f"Could not fetch {environment} from conda-forge: {error}\n"
                    "Check the network, or install the program yourself and put it on PATH."
                ) from error
            complete.touch()
    return prefix


async def _install(channels: list[str], specs: list[str], prefix: Path) -> None:
    import rattler

    packages = await rattler.solve(
        channels, specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, prefix, show_progress=False)
