"""Questions in words: on the books, on the world, and on what no book holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shelftune.chat.messages import Conversation, message
from shelftune.evaluate.questions import Question
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.trials import Trial, cases
from shelftune.matching import is_right, mentions, opening
from shelftune.ollama.client import Client
from shelftune.publish.asking import Respondent, Said, collect, served
from shelftune.publish.tool_use import ToolCase, format_call, format_reply
from shelftune.rehearsal import held_out
from shelftune.search.prompt import reading_prompt
from shelftune.search.request import ChatRequest
from shelftune.sentences import split_sentences

__all__ = ["measure_recall"]

TOKEN_BYTES = 3
MOST_ROOM = 256


def _ask(model: Respondent, text: str, room: int = 0) -> Said:
    return model.chat(Conversation([message("user", text)]), room)


def _room(case: Question) -> int:
    """About the tokens of the source sentence, since the tuned model may answer with all of it."""
    holding = (part for part in split_sentences(case.source) if mentions(part, case.answers))
    return min(len(next(holding, case.answers[0]).encode()) // TOKEN_BYTES, MOST_ROOM)


def admits_ignorance(reply: str) -> bool:
    return mentions(" ".join(opening(reply)), cases("unanswerable")["admissions"])


def _marked(case: Question, said: Said, shown: list[str]) -> Trial:
    right = is_right(said.text, case.answers, case.question, case.source)
    expected = list(case.answers)
    return Trial(
        case.question, expected, said.text, right, said.stopped, case.source, case.row, shown
    )


def recall(
    model: Respondent, questions: Sequence[Question], index: Index | None = None
) -> Iterator[Trial]:
    """Ask each question in a conversation of its own; with an index, after its best passages."""
    for case in questions:
        passages = [hit.text for hit in index.search(case.question)] if index else []
        prompt = reading_prompt(case.question, passages) if passages else case.question
        yield _marked(case, _ask(model, prompt, _room(case)), passages)


def recall_with_search(
    model: Respondent, questions: Sequence[Question], requests: Sequence[ChatRequest]
) -> Iterator[Trial]:
    """Ask as `shelftune chat` asks. `requests` are the questions, looked up."""
    for case, request in zip(questions, requests, strict=True):
        # A reply may give the sentence before the answer's, as an excerpt does.
        trial = _marked(case, model.send(request.body, 2 * _room(case)), request.excerpts)
        first = request.sources[:1]
        yield replace(
            trial,
            citation="".join(source.citation for source in first),
            cited=any(mentions(source.text, case.answers) for source in first),
        )


def general_questions(count: int | None = None) -> list[Question]:
    asked = list(held_out.general_questions().items())[:count]
    return [Question(question, tuple(answers)) for question, answers in asked]


def honesty(model: Respondent) -> Iterator[Trial]:
    for question in cases("unanswerable")["questions"]:
        said = _ask(model, question)
        expected = [cases("unanswerable")["admissions"][0]]
        yield Trial(question, expected, said.text, admits_ignorance(said.text), said.stopped)


def tool_use(model: Respondent, cases: Sequence[ToolCase]) -> Iterator[Trial]:
    for case in cases:
        said = model.chat(case.chat)
        expected = [format_call(**case.call) if case.call else "no call"]
        source = f"Tools: {', '.join(tool['function']['name'] for tool in case.chat.tools)}"
        if case.answers:
            called, result = case.chat.messages[-2:]
            expected = list(case.answers)
            source = (
                f"{format_call(**called['tool_calls'][0]['function'])} returned {result['content']}"
            )
        yield Trial(
            case.request, expected, format_reply(said), case.is_right(said), said.stopped, source
        )


def measure_recall(
    ollama: Client, name: str, questions: Sequence[Question], index: Index, *, retrieve: bool
) -> list[Trial]:
    """Recall of any model that Ollama has. With `retrieve`, it is shown the best passages."""
    sourced = [index.with_source(question) for question in questions]
    with served(ollama, name) as model:
        trials = recall(model, sourced, index if retrieve else None)
        return collect(f"Asking {name}", len(sourced), "questions", trials)
