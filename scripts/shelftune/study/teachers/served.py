"""Teachers behind a server: a model in Ollama, or an OpenAI-compatible address."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx

from shelftune.errors import UserError
from shelftune.ollama.address import is_loopback, without_password
from shelftune.ollama.client import Client
from shelftune.study.teachers.prompt import Prompt

KEY_VARIABLE = "SHELFTUNE_TEACHER_KEY"
AT_ONCE = 4
RETRY_SECONDS = (1.0, 4.0, 15.0)
TIMEOUT = httpx.Timeout(300, connect=10)
# A reasoning model may think at length before its one line, whatever it is told.
THINKING_TOKENS = 1024
THOUGHTS = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)


class Passing(UserError):
    """A fault that another try may not meet."""


class ServedTeacher(ABC):
    name: str
    identity: str
    parameters: int | None = None

    @abstractmethod
    def _ask(self, prompt: Prompt) -> str: ...

    @abstractmethod
    def close(self) -> None: ...

    def seconds(self, prompts: int) -> float:
        return 0.0

    def _ask_patiently(self, prompt: Prompt) -> str:
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                return THOUGHTS.sub("", self._ask(prompt))
            except Passing as fault:
                if (pause := next(pauses, None)) is None:
                    raise UserError(
                        f"The teacher {self.name} failed {len(RETRY_SECONDS) + 1} times: {fault}\n"
                        "Check its server and run again. Finished passages are kept."
                    ) from fault
                time.sleep(pause)

    def write(self, prompts: Sequence[Prompt]) -> list[str]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(self._ask_patiently, prompts))


class OllamaTeacher(ServedTeacher):
    def __init__(self, ollama: Client, model: str) -> None:
        shown, digest = ollama.show(model), ollama.digest_of(model)
        if not shown or not digest:
            raise UserError(
                f"Ollama has no model {model} (`study.teacher`). Run: ollama pull {model}"
            )
        if shown.get("remote_host"):
            raise UserError(
                f"{model} is a cloud model, and would send your books to {shown['remote_host']}. "
                "Set `study.teacher` to a local one."
            )
        self._ollama, self._model = ollama, model
        self._thinks = "thinking" in shown.get("capabilities", [])
        self.name, self.identity = f"ollama:{model}", digest
        self.parameters = shown.get("model_info", {}).get("general.parameter_count")

    def _ask(self, prompt: Prompt) -> str:
        options = {
            "seed": prompt.seed,
            "temperature": prompt.temperature,
            "num_predict": prompt.max_tokens + THINKING_TOKENS * self._thinks,
        }
        try:
            reply = self._ollama.ask(
                "chat", model=self._model, messages=prompt.messages(), think=False, options=options
            )
        except UserError as error:
            raise Passing(str(error).splitlines()[0]) from error
        return str(reply["message"]["content"])

    def close(self) -> None:
        self._ollama.unload_loaded([self._model])


class OpenAITeacher(ServedTeacher):
    def __init__(self, address: str) -> None:
        url, _, self._model = address.partition("#")
        self.name = self.identity = f"{without_password(url)}#{self._model}"
        key = os.environ.get(KEY_VARIABLE)
        self._http = httpx.Client(
            base_url=url,
            timeout=TIMEOUT,
            trust_env=not is_loopback(url),
            headers={"Authorization": f"Bearer {key}"} if key else {},
        )

    def _ask(self, prompt: Prompt) -> str:
        body = {
            "model": self._model,
            "messages": prompt.messages(),
            "seed": prompt.seed,
            "temperature": prompt.temperature,
            "max_tokens": prompt.max_tokens + THINKING_TOKENS,
        }
        try:
            response = self._http.post("chat/completions", json=body)
        except httpx.HTTPError as error:
            raise Passing(str(error) or type(error).__name__) from error
        problem = f"status {response.status_code}, {response.text[:200].strip()}"
        if response.is_server_error or response.status_code in (408, 429):
            raise Passing(problem)
        if not response.is_success:
            raise UserError(
                f"The teacher {self.name} answered with {problem}\nSet `study.teacher` as in "
                f"http://host:8000/v1#model-name, and its key, if any, in {KEY_VARIABLE}."
            )
        try:
            return str(response.json()["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError) as error:
            raise Passing(f"its reply is no chat completion: {problem}") from error

    def close(self) -> None:
        self._http.close()
