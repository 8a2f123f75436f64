"""What served teachers ask of their servers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.client import Client
from shelftune.study.session import open_teacher
from shelftune.study.teachers.prompt import Prompt
from shelftune.study.teachers.served import OllamaTeacher, OpenAITeacher


def asking(sentence, seed=0, max_tokens=8):
    return Prompt("question", ("Mills", sentence), seed, 0, max_tokens)


class Echo(BaseHTTPRequestHandler):
    """Its model's architecture is its name, and it replies with the seed."""

    def reply(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self.reply({"models": [{"name": f"{n}:latest", "digest": n} for n in ("gptoss", "qwen3")]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, body))
        if self.path == "/api/show":
            about = {"general.architecture": body["model"]}
            return self.reply({"model_info": about, "capabilities": ["thinking"]})
        if refused := self.server.refuses & body.keys():
            return self.reply({"error": {"message": f"Unsupported parameter: {refused}"}}, 400)
        self.server.together.wait(10)
        said = {"message": {"content": str(body.get("options", body)["seed"])}}
        self.reply(said | {"choices": [said]})

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as echo:
        echo.asked, echo.together = [], threading.Barrier(1)
        echo.refuses = set()
        echo.url = f"http://127.0.0.1:{echo.server_port}"
        threading.Thread(target=echo.serve_forever, args=(0.01,), daemon=True).start()
        yield echo
        echo.shutdown()


@pytest.mark.parametrize(("model", "think"), [("gptoss", "low"), ("qwen3", False)])
def test_ollama_is_shown_the_model_once_and_thinks_as_little_as_it_can(server, model, think):
    OllamaTeacher(Client(server.url), model).generate([asking("It grinds.")])
    assert [path for path, _ in server.asked] == ["/api/show", "/api/chat"]
    assert server.asked[1][1]["think"] == think


@pytest.mark.parametrize(("model", "effort"), [("openai/gpt-oss-20b", "low"), ("other", None)])
def test_only_gpt_oss_is_given_a_reasoning_effort_at_an_address(server, model, effort):
    OpenAITeacher(f"{server.url}/v1#{model}").generate([asking("It grinds.")])
    assert server.asked[-1][1].get("reasoning_effort") == effort


def test_a_teacher_that_refuses_max_tokens_is_given_the_newer_name(server):
    server.refuses = {"max_tokens"}
    teacher = OpenAITeacher(f"{server.url}/v1#any", 1)
    assert teacher.generate([asking("It grinds.", seed) for seed in (0, 1)]) == ["0", "1"]
    assert [body.get("max_completion_tokens") for _, body in server.asked] == [None, 2056, 2056]
    server.refuses = {"max_tokens", "max_completion_tokens"}
    with pytest.raises(UserError, match="Unsupported parameter") as caught:
        teacher.generate([asking("It grinds.")])
    assert "key" not in str(caught.value).lower()


def test_every_slot_is_filled(server):
    """The server answers only when it has five requests."""
    server.together = threading.Barrier(5)
    config = Config(study={"teacher": f"{server.url}/v1#any", "slots": 5})
    with open_teacher(config, None) as teacher:
        assert teacher.generate([asking("It grinds.", seed) for seed in range(5)]) == list("01234")


def test_like_prompts_are_asked_in_turn_and_answered_in_their_own_order(server):
    prompts = [asking(sentence, seed) for seed, sentence in enumerate("baba")]
    assert OpenAITeacher(f"{server.url}/v1#any", 1).generate(prompts) == list("0123")
    assert [body["seed"] for _, body in server.asked if "seed" in body] == [1, 3, 0, 2]
