"""A machine's GPU driver, the torch build that suits it, and whether torch can use the GPU.

    driver.py index [NAME]    print the index to install torch from, or nothing for PyPI
    driver.py gpu             print what GPU torch, or without torch the driver, finds, as JSON

It runs before anything is installed, here and on the GPU box, so it needs only Python itself.
uv's --torch-backend goes by the driver alone, and gives an older GPU a build without its kernels.
"""

import importlib.util
import json
import subprocess
import sys
from typing import NamedTuple

INDEXES = "https://download.pytorch.org/whl/"
Version = tuple[int, ...]


class CudaBuild(NamedTuple):
    name: str
    """The name of the build's index, or empty for PyPI."""
    oldest_driver: Version
    oldest_gpu: Version
    newest_gpu: Version


# The builds of the torch in envs/python.txt, best first. A GPU is known by its compute capability.
CUDA_BUILDS = (
    CudaBuild("", (580,), (7, 5), (99,)),
    CudaBuild("cu126", (525, 60, 13), (5, 0), (9, 0)),
    CudaBuild("cu129", (525, 60, 13), (7, 5), (12, 1)),
)
ROCM_INDEX = "rocm7.2"


class NvidiaGpu(NamedTuple):
    name: str
    driver: str
    capability: str


def output_lines(*command: str) -> list[str]:
    """What a program prints, or nothing if it is missing or fails."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def _version(text: str) -> Version:
    return tuple(int(part) for part in text.split(".") if part.isdigit())


def nvidia_gpus() -> list[NvidiaGpu]:
    query = ("nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader")
    rows = [line.rsplit(", ", 2) for line in output_lines(*query)]
    return [NvidiaGpu(*row) for row in rows if len(row) == 3]


def amd_gpus() -> list[str]:
    """gfx000 is the CPU."""
    return [name for name in output_lines("rocm_agent_enumerator") if name != "gfx000"]


def cuda_build(gpus: list[NvidiaGpu]) -> str:
    for build in CUDA_BUILDS:
        if all(
            _version(gpu.driver) >= build.oldest_driver
            and build.oldest_gpu <= _version(gpu.capability) <= build.newest_gpu
            for gpu in gpus
        ):
            return build.name
    raise LookupError(
        f"No build of torch runs on {' and '.join(gpu.name for gpu in gpus)} with the NVIDIA "
        f"driver {gpus[0].driver}. It takes driver 525 or later, and a card from 2014 or later. "
        "Upgrade the driver, or name an index yourself (docs/install.md)."
    )


def torch_index(named: str = "") -> str:
    """With no GPU the index is PyPI, whose build suits both a cluster's login node and a Mac."""
    if not named and (gpus := nvidia_gpus()):
        named = cuda_build(gpus)
    elif not named and amd_gpus():
        named = ROCM_INDEX
    return named if not named or "/" in named else INDEXES + named


def usable_gpu() -> dict[str, str]:
    """`gpu` names the GPU that works, and `fault` says why a GPU that is there does not."""
    gpus = [gpu.name for gpu in nvidia_gpus()] + amd_gpus()
    if not importlib.util.find_spec("torch"):
        return {"gpu": f"{gpus[0]}, for which a build installs torch"} if gpus else {}
    import torch

    cuda = torch.cuda.is_available()
    if not cuda and not torch.backends.mps.is_available():
        fault = f"torch {torch.__version__} does not find the card, {''.join(gpus[:1])}"
        return {"fault": fault} if gpus else {}
    try:  # A build without this GPU's kernels still calls it available.
        torch.ones(1, device="cuda" if cuda else "mps").add(1).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return {"fault": f"torch {torch.__version__} cannot use the card ({reason})"}
    if not cuda:
        return {"gpu": "the Apple GPU"}
    free, total = (count / 2**30 for count in torch.cuda.mem_get_info())
    return {"gpu": f"{torch.cuda.get_device_name()}, with {free:.1f} of {total:.1f} GiB free"}


if __name__ == "__main__":
    try:
        print(torch_index(*sys.argv[2:]) if sys.argv[1] == "index" else json.dumps(usable_gpu()))
    except LookupError as error:
        sys.exit(f"Error: {error}")
