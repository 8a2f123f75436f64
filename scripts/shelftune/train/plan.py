"""What is trained on, in which order: the same for the same rows and seed."""

from collections.abc import Iterator, Sequence
from random import Random

from shelftune.config.model import Train
from shelftune.rehearsal.general import Exchange, general_conversation
from shelftune.rehearsal.tools import tool_conversation
from shelftune.train.examples import Encoder, Example

Step = list[Example]

# With a large library, rehearsal grows to keep at least one row of each kind in this many.
ROWS_PER_REHEARSAL = 10


def _rehearsal(
    library_rows: int,
    general: Sequence[Exchange],
    encoder: Encoder,
    settings: Train,
    random: Random,
) -> Iterator[Example]:
    """One epoch's rehearsal. Tool rows are never repeated, so that there is nothing to memorise."""
    floor = library_rows // ROWS_PER_REHEARSAL
    if settings.tool_rows:
        for _ in range(max(floor, -(-settings.tool_rows // settings.epochs))):
            yield from encoder.chat("tools", tool_conversation(random))
    if general:
        for index in range(max(floor, len(general))):
            exchange = general[index % len(general)]
            conversation = general_conversation(exchange, general, random)
            yield from encoder.chat("general", conversation, finished=exchange.finished)


def plan_steps(
    library: Sequence[Example], general: Sequence[Exchange], encoder: Encoder, settings: Train
) -> list[Step]:
    """Every optimizer step of a whole run, before `max_steps` shortens it."""
    random = Random(settings.seed)
    size = settings.batch_size * settings.grad_accum
    steps = []
    for _ in range(settings.epochs):
        epoch = [*library, *_rehearsal(len(library), general, encoder, settings, random)]
        random.shuffle(epoch)
        steps += [epoch[first : first + size] for first in range(0, len(epoch), size)]
    return steps


def packs(step: Step, settings: Train) -> list[list[Example]]:
    """The step's forward passes: at most `batch_size` examples and `max_length` tokens in each."""
    filled: list[list[Example]] = []
    for example in sorted(step, key=len, reverse=True):
        for pack in filled:
            room = settings.max_length - sum(map(len, pack))
            if len(pack) < settings.batch_size and len(example) <= room:
                pack.append(example)
                break
        else:
            filled.append([example])
    return filled


def count_tokens(steps: Sequence[Step]) -> int:
    return sum(len(example) for step in steps for example in step)
