"""What the trained model and the base predict, recorded for checking the served model."""

from dataclasses import asdict, dataclass
from pathlib import Path

from shelftune.runtime.files import read_json, write_json

FILE = "reference.json"
TRIAL_MEASURES = "trial_measures.json"
"""A trial's adapter folder also holds its speed and memory figures."""


@dataclass(frozen=True)
class Probe:
    prompt: str
    token_count: int
    tokens: list[str]
    """The trained model's likeliest next tokens."""
    trained: list[float]
    base: list[float]
    """Each model's log-probabilities of those tokens."""
    chat: bool | None = None
    """Whether the prompt is a chat or raw text. None in adapters that did not record it."""

    @property
    def shift(self) -> float:
        """How far training moved the prediction."""
        return sum(abs(t - b) for t, b in zip(self.trained, self.base, strict=True)) / len(
            self.base
        )


def save_reference(adapter: Path, probes: list[Probe]) -> None:
    write_json(adapter / FILE, {"probes": [asdict(probe) for probe in probes]})


def load_reference(adapter: Path) -> list[Probe]:
    return [Probe(**probe) for probe in read_json(adapter / FILE)["probes"]]
