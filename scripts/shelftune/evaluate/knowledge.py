"""Putting one case to a model, and recording the marked reply as a `Trial`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from shelftune.evaluate.questions import Question
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.trials import Trial
from shelftune.models.chat.messages import Conversation, message
from shelftune.ollama.client import Client
from shelftune.publish.asking import Respondent, Said, ask_each, served
from shelftune.publish.cases import Case, format_call, format_reply
from shelftune.runtime.files import read_data
from shelftune.search.marks import without_marks
from shelftune.search.prompt import reading_prompt
from shelftune.search.request import ChatRequest
from shelftune.text.matching import is_right, mentions, opening
from shelftune.text.sentences import split_sentences
from shelftune.train.rehearsal import held_out

__all__ = ["measure_recall"]

TOKEN_BYTES = 3
MAX_SOURCE_TOKENS = 256
UNANSWERABLE = read_data(__file__, "cases/unanswerable.yaml")


def _source_tokens(case: Question) -> int:
    """Roughly the source sentence's tokens, since the tuned model may answer with all of it."""
    holding = (part for part in split_sentences(case.source) if mentions(part, case.answers))
    return min(len(next(holding, case.answers[0]).encode()) // TOKEN_BYTES, MAX_SOURCE_TOKENS)


def _marked(case: Question, said: Said, shown: list[str]) -> Trial:
    # A source's number must count neither as the answer nor as a rival to it.
    words = without_marks(said.text, len(shown)) if shown else said.text
    right = is_right(words, case.answers, case.question, case.source)
    expected = list(case.answers)
    return Trial(
        case.question,
        expected,
        format_reply(said),
        right,
        said.stopped,
        case.source,
        case.row,
        shown,
    )


def recall(model: Respondent, case: Question, index: Index | None = None) -> Trial:
    """With an index, the model is first shown the best passages."""
    passages = [hit.text for hit in index.search(case.question)] if index else []
    prompt = reading_prompt(case.question, passages) if passages else case.question
    said = model.chat(Conversation([message("user", prompt)]), _source_tokens(case))
    return _marked(case, said, passages)


def recall_after_thinking(model: Respondent, case: Question) -> Trial:
    body = {"messages": [message("user", case.question)], "think": True}
    return _marked(case, model.send(body), [])


def recall_with_search(model: Respondent, looked_up: tuple[Question, ChatRequest]) -> Trial:
    """The request is the question with its sources, as `shelftune chat` would send it."""
    case, request = looked_up
    # A reply may also give the sentence before the answer, as an excerpt does.
    trial = _marked(case, model.send(request.body, 2 * _source_tokens(case)), request.excerpts)
    first = request.sources[:1]
    return replace(
        trial,
        citation="".join(source.citation for source in first),
        cited=any(mentions(source.text, case.answers) for source in first),
    )


def general_questions(count: int | None = None) -> list[Question]:
    asked = list(held_out.general_questions().items())[:count]
    return [Question(question, tuple(answers)) for question, answers in asked]


def admits_ignorance(reply: str) -> bool:
    return mentions(" ".join(opening(reply)), UNANSWERABLE["admissions"])


def honesty(model: Respondent, question: str) -> Trial:
    said = model.chat(Conversation([message("user", question)]))
    expected = UNANSWERABLE["admissions"][:1]
    return Trial(question, expected, format_reply(said), admits_ignorance(said.text), said.stopped)


def tool_use(model: Respondent, case: Case) -> Trial:
    said = model.chat(case.chat)
    expected = [format_call(**case.call) if case.call else "no call"]
    source = f"Tools: {', '.join(tool['function']['name'] for tool in case.chat.tools)}"
    if case.answers:
        called, result = case.chat.messages[-2:]
        expected = list(case.answers)
        source = (
            f"{format_call(**called['tool_calls'][0]['function'])} returned {result['content']}"
        )
    reply = format_reply(said)
    return Trial(case.request, expected, reply, case.is_right(said), said.stopped, source)


def measure_recall(
    ollama: Client, name: str, questions: Sequence[Question], index: Index, *, retrieve: bool
) -> list[Trial]:
    """Recall of any model that Ollama has. With `retrieve`, it is shown the best passages."""
    sourced = [index.with_source(question) for question in questions]
    with served(ollama, name) as model:
        ask = partial(recall, model, index=index if retrieve else None)
        return ask_each(f"Asking {name}", ask, sourced)
