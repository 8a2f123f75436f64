"""Loss on general text, as far as Ollama reveals it.

Ollama does not score prompts, so each prefix of the text is sent by itself, and the true next token
is looked up among the 20 likeliest. A token outside them gets the 20th's probability, which is the
most that it can have. The figure is therefore a lower bound.
"""

from dataclasses import dataclass
from statistics import fmean

from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.publish.asking import Respondent
from shelftune.runtime.files import read_data

LEAD_TOKENS = 4
"""The first tokens of a text are not scored, as nothing tells what it will be about."""


@dataclass(frozen=True)
class Position:
    before: str
    token: str


@dataclass(frozen=True)
class TokenLoss:
    nats: float
    exact: bool


@dataclass(frozen=True)
class TextLoss:
    nats: float
    """The mean for one token. The true figure is at least this."""
    tokens: int
    bounded: int
    """How many of the tokens were outside the top 20."""


def positions(tokenizer: ChatTokenizer) -> list[Position]:
    found = []
    for text in read_data(__file__, "cases/prose.yaml"):
        ids = tokenizer.plain(text)
        for at in range(LEAD_TOKENS, len(ids)):
            # Some tokenizers drop the space of a token that is decoded alone.
            before = tokenizer.decode(ids[:at])
            found.append(Position(before, tokenizer.decode(ids[: at + 1]).removeprefix(before)))
    return found


def token_loss(model: Respondent, position: Position) -> TokenLoss | None:
    """None if the model ends the text there, because Ollama then gives no probabilities."""
    top = model.next_tokens(position.before)
    exact = [logprob for token, logprob in top if token == position.token]
    return TokenLoss(-(exact[0] if exact else top[-1][1]), bool(exact)) if top else None


def losses(by_model: dict[str, list[TokenLoss | None]]) -> dict[str, TextLoss]:
    """Each model's loss on the positions that all have scored. Empty if there are none."""
    shared = [all(column) for column in zip(*by_model.values(), strict=True)]
    found = {}
    for name, row in by_model.items():
        if scored := [entry for entry, keep in zip(row, shared, strict=True) if entry and keep]:
            nats = round(fmean(entry.nats for entry in scored), 4)
            found[name] = TextLoss(nats, len(scored), sum(not entry.exact for entry in scored))
    return found
