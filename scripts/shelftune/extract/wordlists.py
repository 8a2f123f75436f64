"""The lists and patterns under data/."""

from pathlib import Path


def wordlist(name: str) -> list[str]:
    """The lines of data/`name`.txt, without blank ones and comments."""
    lines = (Path(__file__).parent / "data" / f"{name}.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
