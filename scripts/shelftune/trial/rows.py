"""What a trial trains on, and with which settings."""

from collections.abc import Sequence
from itertools import cycle

from shelftune.chat.messages import call_message
from shelftune.chat.rows import Row
from shelftune.config.schema import Config
from shelftune.publish.checks import TAUGHT_CALLS
from shelftune.publish.tool_use import call_cases

DATASET_ROWS = 6
STUDY_TOKENS = 20_000
REHEARSED_ROWS = 8


def reduced(config: Config) -> Config:
    """The model, the optimizer, the rate and the batch stay the real run's."""
    rehearsal = ("tool_rows", "general_rows", "reading_rows")
    train = {key: min(getattr(config.train, key), REHEARSED_ROWS) for key in rehearsal}
    train |= {"epochs": 1, "grad_accum": 1, "gpus": 1, "validation": 0, "max_steps": None}
    budget = config.study.budget
    study = {"budget": min(budget, STUDY_TOKENS) if isinstance(budget, int) else STUDY_TOKENS}
    return config.model_copy(
        update={
            "study": config.study.model_copy(update=study),
            "train": config.train.model_copy(update=train),
        }
    )


def sampled(dataset: Sequence[Row]) -> list[Row]:
    """From all over the shelf."""
    return list(dataset[:: max(1, len(dataset) // DATASET_ROWS)][:DATASET_ROWS])


def taught_calls(count: int) -> list[Row]:
    """The very calls that `calls_tool` asks for first, over and over.

    A few steps cannot teach tool use. But a model that cannot repeat a call that it was trained on
    never will make one, as when the token that opens it has a frozen, untrained embedding.
    """
    requests = call_cases()[:TAUGHT_CALLS]
    return [
        Row(
            id=f"trial-{number}",
            messages=[*request.chat.messages, call_message(**request.call)],
            tools=request.chat.tools,
        )
        for number, request in zip(range(count), cycle(requests), strict=False)
    ]
