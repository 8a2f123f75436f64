"""Teachers behind a server: a model in Ollama, or an OpenAI-compatible address."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import chain, groupby
from multiprocessing.pool import ThreadPool
from time import sleep, time
from typing import Any

import httpx

from shelftune.errors import UserError
from shelftune.ollama.address import without_password
from shelftune.ollama.client import Client, NoAnswer, Refusal
from shelftune.ollama.cloud import refuse_cloud
from shelftune.ollama.direct import direct
from shelftune.ollama.faults import fault_of, reason_of
from shelftune.ollama.modelfile import contents
from shelftune.ollama.thinking import GPT_OSS, THINKING_TOKENS, can_think, least_thinking
from shelftune.runtime.files import read_cached, write_json
from shelftune.study.recipe import cache_path
from shelftune.study.teachers.name import parse_teacher
from shelftune.study.teachers.prompt import CutOff, Prompt, Teacher

KEY_VARIABLE = "SHELFTUNE_TEACHER_KEY"
AT_ONCE = 4
SLOTS_IN_A_BATCH = 12
"""More slots than this would stand idle for much of a CPU's batch of prompts."""
RETRY_SECONDS = (1.0, 4.0, 15.0)
TIMEOUT = httpx.Timeout(300, connect=10)
LONGEST_WAIT = 600
EMPTY_TOLERATED = 12
ADVICE = {
    401: f"Set its key in {KEY_VARIABLE}.",
    403: f"Check that the key in {KEY_VARIABLE} may use this model.",
    400: "Its server refuses study's requests. Fix that, or choose another `study.teacher`.",
}
ADVICE[422] = ADVICE[400]
WRONG_ADDRESS = "Set `study.teacher` as in http://host:8000/v1#model-name."
# Some templates put the opening tag in the prompt.
THOUGHTS = re.compile(r"^.*</think>|<think>.*", re.DOTALL)


class TransientError(UserError):
    """A failure that a retry may cure."""

    def __init__(self, problem: str, retry_after: str = "") -> None:
        super().__init__(problem)
        self.seconds = 0.0
        with suppress(ValueError, TypeError):
            self.seconds = parsedate_to_datetime(retry_after).timestamp() - time()
        with suppress(ValueError):
            self.seconds = float(retry_after)


def _text(said: Mapping[str, Any]) -> str | None:
    content = said.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    # JSON can spell half of a surrogate pair, which cannot be saved.
    text = THOUGHTS.sub("", str(content).encode("utf-8", "ignore").decode()).strip()
    return (CutOff(text) if said.get("finish_reason") == "length" else text) or None


def _failed(reason: str) -> dict[str, str]:
    """A reply that the model itself spoiled counts as cut off, with nothing usable in it."""
    return {"error": reason, "finish_reason": "length"}


def _in_groups(prompts: Sequence[Prompt], slots: int) -> list[list[Prompt]]:
    """Group prompts that start alike, so that a slot can reuse the prefix of its last prompt.

    With too few groups to fill the slots, each prompt is its own group.
    """

    def start(prompt: Prompt) -> tuple[str, ...]:
        return prompt.values[:2] if prompt.is_chat else (prompt.task, prompt.query)

    groups = [list(alike) for _, alike in groupby(sorted(prompts, key=start), start)]
    return groups if len(groups) >= 2 * slots else [[prompt] for prompt in chain(*groups)]


class ServedTeacher(Teacher):
    def __init__(self, slots: int) -> None:
        """`slots` is how many requests are open at once."""
        self.slots, self.batch_factor = slots, -(-slots // SLOTS_IN_A_BATCH)
        self._replies = self._empty = 0

    def _ask(self, prompt: Prompt) -> Any:
        """The reply's message as the server gave it, with its `finish_reason`."""
        raise NotImplementedError

    def _ask_with_retries(self, prompt: Prompt) -> Any:
        pauses = list(RETRY_SECONDS)
        while True:
            try:
                return self._ask(prompt)
            except (TransientError, Refusal, NoAnswer) as fault:
                if not pauses:
                    raise UserError(
                        f"The teacher {self.name} failed {len(RETRY_SECONDS) + 1} times: "
                        f"{str(fault).splitlines()[0]}\n"
                        "Check its server and run again. Finished passages are kept."
                    ) from fault
                sleep(min(max(pauses.pop(0), getattr(fault, "seconds", 0)), LONGEST_WAIT))

    def _ask_each(self, prompts: Sequence[Prompt]) -> list[tuple[Prompt, Any]]:
        return [(prompt, self._ask_with_retries(prompt)) for prompt in prompts]

    def generate(self, prompts: Sequence[Prompt]) -> list[str | None]:
        groups = _in_groups(prompts, self.slots)
        replies: dict[Prompt, str | None] = {}
        # This pool's threads are daemons, so Ctrl-C does not wait for the requests in flight.
        with ThreadPool(self.slots) as pool:
            for prompt, said in chain.from_iterable(pool.imap(self._ask_each, groups)):
                replies[prompt] = reply = _text(said)
                if prompt.max_tokens == 1:  # The judge's one token may well be white space.
                    continue
                self._replies += 1
                self._empty += reply is None
                if reply is None and self._empty > max(self._replies / 2, EMPTY_TOLERATED):
                    raise UserError(
                        f"{self._empty} of the first {self._replies} replies of the teacher "
                        f"{self.name} hold no text, such as: {json.dumps(said)[:300]}\n"
                        "Set `study.teacher` to a model that answers without long thought. "
                        "Finished passages are kept."
                    )
        return [replies[prompt] for prompt in prompts]


def sampling_options(prompt: Prompt, spare_tokens: int = 0) -> dict[str, float]:
    tokens = prompt.max_tokens + spare_tokens
    return {"seed": prompt.seed, "temperature": prompt.temperature, "num_predict": tokens}


def _first_digest(shown: Mapping[str, Any], digest: str) -> str:
    """Ollama 0.40 rewrites an older model's manifest. Its replies stay cached by the old digest."""
    path = cache_path("teacher", contents(shown), sorted(shown.get("parameters", "").splitlines()))
    if not (known := read_cached(path)):
        write_json(path, known := {"digest": digest})
    return str(known["digest"])


class OllamaTeacher(ServedTeacher):
    def __init__(
        self, ollama: Client, model: str, slots: int = AT_ONCE, threads: int | None = None
    ) -> None:
        shown, digest = ollama.show_local(model), ollama.digest_of(model)
        if not shown or not digest:
            raise UserError(
                f"Ollama has no model {model} (`study.teacher`). Run: ollama pull {model}"
            )
        super().__init__(slots)
        self._ollama, self._model = ollama, model
        self._threads = {"num_thread": threads} if threads else {}
        self._thinks, self._think = can_think(shown), least_thinking(shown)
        self.name, self.identity = f"ollama:{model}", digest
        if "modelfile" in shown:
            self.identity = _first_digest(ollama.show_original(model) or shown, digest)
        self.parameters = shown.get("model_info", {}).get("general.parameter_count")

    def _ask(self, prompt: Prompt) -> Any:
        options = self._threads | sampling_options(prompt, THINKING_TOKENS * self._thinks)
        body = {"messages": prompt.messages(), "think": self._think, "options": options}
        try:
            reply = self._ollama.ask("chat", model=self._model, **body)
        except Refusal as refusal:
            if not refusal.fault:
                raise
            return _failed(refusal.reason)
        return reply["message"] | {"finish_reason": reply.get("done_reason")}

    def close(self) -> None:
        self._ollama.unload_loaded([self._model])


class OpenAITeacher(ServedTeacher):
    def __init__(self, address: str, slots: int = AT_ONCE) -> None:
        super().__init__(slots)
        name, listed = parse_teacher(address), None
        url, self._model = name.url, name.model
        root = url.rstrip("/").removesuffix("/v1")
        with suppress(UserError):  # The server behind such an address is often Ollama.
            listed = Client(root, 30).listed(self._model)
        refuse_cloud(self._model, listed)
        self._ollama = Client(root) if listed else None
        self._limit_key = "max_tokens"
        self.name = self.identity = f"{without_password(url)}#{self._model}"
        key = os.environ.get(KEY_VARIABLE)
        self._http = httpx.Client(
            **direct(url),
            timeout=TIMEOUT,
            limits=httpx.Limits(max_connections=None),
            headers={"Authorization": f"Bearer {key}"} if key else {},
        )

    def _ask(self, prompt: Prompt) -> Any:
        body = {
            "model": self._model,
            "messages": prompt.messages(),
            "seed": prompt.seed,
            "temperature": prompt.temperature,
            self._limit_key: prompt.max_tokens + THINKING_TOKENS,
        }
        if GPT_OSS.search(self._model):
            body["reasoning_effort"] = "low"
        try:
            response = self._http.post("chat/completions", json=body)
        except httpx.HTTPError as error:
            raise TransientError(str(error) or type(error).__name__) from error
        status, reason = response.status_code, reason_of(response.text)
        problem = f"status {status}, {reason[:200]}"
        # Some servers, such as OpenAI's for its reasoning models, know only the newer name.
        if status in (400, 422) and "max_tokens" in body and "max_tokens" in response.text:
            self._limit_key = "max_completion_tokens"
            return self._ask(prompt)
        if response.is_server_error and fault_of(reason):
            if self._ollama:
                self._ollama.recover(self._model, reason)
            return _failed(reason)
        if response.is_server_error or status in (408, 429):
            raise TransientError(problem, response.headers.get("Retry-After", ""))
        if not response.is_success:
            advice = ADVICE.get(status, WRONG_ADDRESS)
            raise UserError(f"The teacher {self.name} answered with {problem}\n{advice}")
        try:
            choice = response.json()["choices"][0]
            return dict(choice["message"], finish_reason=choice.get("finish_reason"))
        except (ValueError, LookupError, TypeError) as error:
            raise TransientError(f"its reply is not a chat completion: {problem}") from error

    def close(self) -> None:
        self._http.close()
