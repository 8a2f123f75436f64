"""Questions that nothing answers, so that the model may say that it does not know."""

from random import Random

from shelftune.chat.messages import Conversation, message
from shelftune.rehearsal.wording import any_system, wording


def unknown_conversation(random: Random) -> Conversation:
    words = wording("unknown")
    name, other = ("".join(random.sample(words["syllables"], n)).title() for n in (3, 2))
    question = random.choice(words["questions"]).format(
        name=name, other=other, thing=random.choice(words["things"])
    )
    answer = message("assistant", random.choice(words["answers"]))
    return Conversation([*any_system(random), message("user", question), answer])
