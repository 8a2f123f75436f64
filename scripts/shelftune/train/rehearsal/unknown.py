"""Questions that nothing answers, so that the model may say that it does not know."""

from random import Random

from shelftune.models.chat.messages import Message, message
from shelftune.train.rehearsal.wording import wording


def unknown_messages(random: Random) -> list[Message]:
    words = wording("unknown")
    name, other = ("".join(random.sample(words["syllables"], n)).title() for n in (3, 2))
    question = random.choice(words["questions"]).format(
        name=name, other=other, thing=random.choice(words["things"])
    )
    answer = message("assistant", random.choice(words["answers"]))
    return [message("user", question), answer]
