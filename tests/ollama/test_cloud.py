"""No text reaches a model that Ollama would forward. A mock stands in for the server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from shelftune.cli.entry import main
from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.source import record_model
from shelftune.ollama.client import Client
from shelftune.ollama.server import ollama_program, started_server
from shelftune.runtime.files import write_json, write_jsonl
from shelftune.study.__main__ import study

SECRET = "The Ash Mill grinds 12 sacks."
BY_NAME = [
    "big:cloud",
    "big:20b-cloud",
    "big:CLOUD",
    "big:20B-Cloud",
    "me/big:cloud ",
    "big: cloud",
]
LOCAL = ["cloud", "big-cloud", "cloud:7b", "big:cloudy", "host:5000/big-cloud", "big:cloud-v2"]


class Forwarding(BaseHTTPRequestHandler):
    """Only the copy under a plain name has a `remote_host`, as from Ollama 0.30."""

    def do_GET(self):
        models = [{"name": name, "digest": "1"} for name in BY_NAME]
        self.reply({"models": [*models, {"name": "copy:latest", "digest": "2"} | self.remote()]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posted.append(body)
        said = {"message": {"content": "What?"}}
        shown = {"capabilities": ["completion"]} | (
            self.remote() if body["model"] in ("copy", "copy:latest") else {}
        )
        self.reply(shown if self.path == "/api/show" else said | {"choices": [said], "done": True})

    def remote(self):
        return {"remote_host": "https://cloud.invalid"}

    def reply(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as server:
        server.posted, server.url = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("route", ["ollama:{model}", "{url}/v1#{model}"])
@pytest.mark.parametrize("model", [*BY_NAME, "copy"])
def test_a_cloud_teacher_gets_nothing(server, tmp_path, tiny_base, route, model):
    files = [tmp_path / name for name in ("dataset", "base", "teacher", "rows", "asked", "stats")]
    write_jsonl(files[0], [{"id": "1", "text": SECRET}])
    record_model(files[1], tiny_base)
    write_json(files[2], {})
    with pytest.raises(UserError, match="is a cloud model"):
        study(Config(study={"teacher": route.format(url=server.url, model=model)}), *files)
    assert server.posted in ([], [{"model": "copy"}])


@pytest.mark.parametrize("path", ["chat", "generate"])
@pytest.mark.parametrize("model", ["big:20b-cloud", "copy"])
def test_the_client_itself_refuses(server, path, model):
    text = {"prompt": SECRET} if path == "generate" else {"messages": [{"content": SECRET}]}
    with pytest.raises(UserError, match="is a cloud model"):
        Client(server.url).ask(path, model=model, **text)
    assert SECRET not in str(server.posted)


@pytest.mark.parametrize("model", ["big:cloud", "copy"])
def test_chat_refuses(server, capsys, model):
    assert main(["chat", "--model", model, SECRET]) == 1
    assert "is a cloud model" in capsys.readouterr().err and SECRET not in str(server.posted)


@pytest.mark.parametrize("model", LOCAL)
def test_a_name_that_only_resembles_one_is_served(server, model):
    Client(server.url).ask("generate", model=model, prompt=SECRET)
    assert server.posted[-1]["prompt"] == SECRET


def test_the_tuned_model_cannot_be_given_such_a_name(server):
    with pytest.raises(UserError, match=r"`name`.*cloud"):
        load_config({"name": "mine:v2-cloud"})


def test_a_server_that_we_start_has_its_cloud_off_whatever_the_environment_says(tmp_path):
    environment = {"HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "0"}
    with started_server(ollama_program(), tmp_path / "log", environment) as url:
        assert httpx.get(f"{url}/api/status", trust_env=False).json()["cloud"]["disabled"]
