"""A machine's GPU driver, the torch build that suits it, and whether torch can use the card.

    driver.py index [NAME]    print the index to install torch from, or nothing for PyPI
    driver.py gpu             print what GPU torch, or without torch the driver, finds, as JSON

It runs before anything is installed, here and on the GPU box, so it needs only Python itself.
uv's --torch-backend goes by the driver alone, and gives an older card a build without its kernels.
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
    """Of its index. Empty for PyPI."""
    oldest_driver: Version
    oldest_card: Version
    newest_card: Version


# Of the torch in envs/python.txt, best first. A card is known by its compute capability.
CUDA_BUILDS = (
    CudaBuild("", (580,), (7, 5), (99,)),
    CudaBuild("cu126", (525, 60, 13), (5, 0), (9, 0)),
    CudaBuild("cu129", (525, 60, 13), (7, 5), (12, 1)),
)
ROCM_INDEX = "rocm7.2"


class NvidiaCard(NamedTuple):
    name: str
    driver: str
    capability: str


def _lines(*command: str) -> list[str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def _version(text: str) -> Version:
    return tuple(int(part) for part in text.split(".") if part.isdigit())


def nvidia_cards() -> list[NvidiaCard]:
    query = ("nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader")
    rows = [line.rsplit(", ", 2) for line in _lines(*query)]
    return [NvidiaCard(*row) for row in rows if len(row) == 3]


def amd_cards() -> list[str]:
    """gfx000 is the CPU."""
    return [name for name in _lines("rocm_agent_enumerator") if name != "gfx000"]


def cuda_build(cards: list[NvidiaCard]) -> str:
    for build in CUDA_BUILDS:
        if all(
            _version(card.driver) >= build.oldest_driver
            and build.oldest_card <= _version(card.capability) <= build.newest_card
            for card in cards
        ):
            return build.name
    raise LookupError(
        f"No build of torch runs on {' and '.join(card.name for card in cards)} with the NVIDIA "
        f"driver {cards[0].driver}. It takes driver 525 or later, and a card from 2014 or later. "
        "Upgrade the driver, or name an index yourself (docs/install.md)."
    )


def torch_index(named: str = "") -> str:
    """With no card it is PyPI, whose CUDA build suits a cluster's login node and a Mac alike."""
    if not named and (cards := nvidia_cards()):
        named = cuda_build(cards)
    elif not named and amd_cards():
        named = ROCM_INDEX
    return named if not named or "/" in named else INDEXES + named


def usable_gpu() -> dict[str, str]:
    """`gpu` names the GPU that works, and `fault` says why a card that is there does not."""
    cards = [card.name for card in nvidia_cards()] + amd_cards()
    if not importlib.util.find_spec("torch"):
        return {"gpu": f"{cards[0]}, for which a build installs torch"} if cards else {}
    import torch

    cuda = torch.cuda.is_available()
    if not cuda and not torch.backends.mps.is_available():
        fault = f"torch {torch.__version__} does not find the card, {''.join(cards[:1])}"
        return {"fault": fault} if cards else {}
    try:  # A build without this card's kernels still calls it available.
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
