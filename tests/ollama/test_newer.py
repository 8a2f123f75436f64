"""Ollama from 0.30, of which no build can be installed here.

The mock follows its source: server/create.go, images.go and routes.go at 0.33.0-rc2, and for 0.40
the manifests and the list of pull request 16590. The repeat limit's error is as reported for pull
request 18374, whose source was not read. Up to 0.34, the real llama-quantize validates a GGUF.
"""

import dataclasses
import hashlib
import io
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient

from shelftune.cli.entry import main
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.models.blob import find_gguf
from shelftune.models.chat.catalogue import compose, formats
from shelftune.models.chat.messages import Conversation, message
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.dialect import standardized
from shelftune.models.gguf.file import ARCHITECTURE, entry, read_gguf, write_gguf
from shelftune.models.record import Inherited
from shelftune.models.source import record_model
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import Client, Refusal
from shelftune.ollama.listing import stored_digest
from shelftune.publish.asking import respondent
from shelftune.publish.cases import format_reply
from shelftune.publish.definition import Definition, has_stamp
from shelftune.publish.release import check_server, promote, replaces, staged
from shelftune.publish.verify import _answers_and_stops
from shelftune.runtime.programs import program
from shelftune.serve.completions import Completions
from shelftune.serve.upstream import Upstream
from shelftune.study.teachers.prompt import Prompt
from shelftune.study.teachers.served import OllamaTeacher, OpenAITeacher
from tiny_base import make_base

CHAT = compose("chatml")
DEFINITION = Definition("mine", "Be kind.", CHAT.go, CHAT.stops)
HELLO = Conversation([message("user", "Hello")])
REPEATS = "prediction aborted, token repeat limit reached"
MALFORMED = [
    "XML syntax error on line 3: unexpected EOF",
    "expected element type <function> but have <parameter>",
    "EOF",
]
DEAD_RUNNER = [
    "an error was encountered while running the model: unexpected EOF",
    'Post "http://127.0.0.1:40123/completion": EOF',
]


def prefers_jinja(jinja, go):
    """shouldPreferChatTemplate, for the wordings that our templates use."""
    theirs = {"tools": "tools" in jinja, "thinking": "<think>" in jinja and "</think>" in jinja}
    ours = {"tools": ".Tools" in go, "thinking": ".Thinking" in go and "<think>" in go}
    their_trip = "tool_calls" in jinja and '["role"] == "tool"' in jinja
    our_trip = ".Tools" in go and ".ToolCalls" in go and 'eq .Role "tool"' in go
    if sum(theirs.values()) > sum(ours.values()):
        return their_trip or not our_trip
    return theirs == ours and ours["tools"] and their_trip and not our_trip


def sha(content):
    return hashlib.sha256(str(content).encode()).hexdigest()


class Newer(BaseHTTPRequestHandler):
    def blob(self, digest):
        return self.server.store / digest.rpartition("/")[2].replace(":", "-")

    def keep(self, data):
        (path := self.blob(f"sha256:{hashlib.sha256(data).hexdigest()}")).write_bytes(data)
        return path

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def model(self, name):
        return self.server.models.get(with_tag(name))

    def do_HEAD(self):
        self.reply(None, 200 if self.blob(self.path).exists() else 404)

    def do_GET(self):
        if self.path == "/api/ps":
            return self.reply({"models": [{"name": name} for name in self.server.loaded]})
        rows = []
        for name, model in self.server.models.items():
            rows.append((name, sha(model), "ggml"))
            if twin := self.server.twins.get(name):
                rows += [(name, twin, "llamacpp"), (f"llamacpp:{twin}", twin, "llamacpp")]
        models = [
            {
                "name": n,
                "digest": d,
                "details": {"runner": r},
                "modified_at": "2026-10-01T00:00:00Z",
            }
            for n, d, r in sorted(rows)
        ]
        return self.reply({"version": self.server.version, "models": models})

    def do_DELETE(self):
        gone = self.server.models.pop(json.loads(self.body())["model"])
        used = {blob for model in self.server.models.values() for blob in model["blobs"]}
        for blob in set(gone["blobs"]) - used:
            blob.unlink()
        self.reply({})

    def do_POST(self):
        if "blobs" in self.path:
            self.keep(self.body())
            return self.reply(None, 201)
        return getattr(self, self.path.rpartition("/")[2])(json.loads(self.body()))

    def create(self, request):
        model = dict(self.model(request["from"]) if "from" in request else request)
        for digest in request.get("files", {}).values():
            if self.server.version >= "0.34.1":
                model["blobs"] = [self.blob(digest)]
                continue
            copy = self.server.store / "COPY"
            command = [program("llama-quantize", "llama.cpp"), self.blob(digest), copy, "COPY", "1"]
            if subprocess.run(command, capture_output=True).returncode:
                return self.reply({"error": "failed to validate GGUF with llama-quantize"})
            model["blobs"] = [self.keep(copy.read_bytes())]
            copy.unlink()
        drafts = map(self.blob, request.get("draft_files", {}).values())
        self.server.models[request["model"]] = model | {"blobs": [*model["blobs"], *drafts]}
        return self.reply({"status": "success"})

    def copy(self, request):
        self.server.models[with_tag(request["destination"])] = self.model(request["source"])
        self.reply({})

    def generate(self, request):
        if request.get("keep_alive") == 0:
            self.server.loaded.pop(with_tag(request["model"]), None)
        elif self.server.cannot_run:
            return self.reply({"error": "EOF"}, 500)
        return self.reply({"done": True})

    def chat(self, request, wrap=lambda error: error):
        """Each entry of the script is a message or an error."""
        self.server.chats.append(request)
        if self.server.loaded.get(name := with_tag(request["model"])) == "hung":
            return self.reply({"error": "the real server would hang here"}, 503)
        said = self.server.script.pop(0) if self.server.script else {"content": "Hello."}
        self.server.loaded[name] = "hung" if said in MALFORMED else "ready"
        if isinstance(said, dict):
            done = {"message": {"content": ""} | said, "done_reason": "stop"}
            return self.reply(done | {"choices": [done]})
        if not request.get("stream") or said in MALFORMED[:1]:
            return self.reply({"error": wrap(said)}, 500)
        self.reply({"message": {"content": "So"}})
        return self.wfile.write(json.dumps({"error": said}).encode() + b"\n")

    def completions(self, request):
        self.chat(request, lambda error: {"message": error, "type": "api_error"})

    def show(self, request):
        if not (model := self.model(request["model"])):
            return self.reply({"error": "not found"}, 404)
        if (twin := self.server.twins.get(with_tag(request["model"]))) and request.get(
            "runner"
        ) != "ggml":
            model = model | {"blobs": [self.blob(twin)]}
        go, jinja = model.get("template", ""), model.get("jinja", "")
        native = jinja and (not go or self.server.go_templates_off or prefers_jinja(jinja, go))
        modelfile = f'FROM {model["blobs"][0]}\nTEMPLATE """{go or "{{ .Prompt }}"}"""\nSYSTEM x\n'
        shown = {"template": jinja if native else go, "modelfile": modelfile}
        about = {
            "general.architecture": model.get("thinks"),
            f"{model.get('thinks')}.context_length": 32768,
        }
        capabilities = ["completion", "tools", *(["thinking"] if "thinks" in model else [])]
        listed = (model.get("parameters") or {"stop": "x", "top_k": 7}).items()
        parameters = "\n".join(f"{key} {json.dumps(value)}" for key, value in listed)
        shown |= {"capabilities": capabilities, "model_info": about, "parameters": parameters}
        return self.reply({key: model.get(key, "") for key in ("system", "license")} | shown)

    def reply(self, content, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if content is None else json.dumps(content).encode() + b"\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It has one model, `pulled`, whose template is its GGUF's."""
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Newer) as server:
        server.url, server.store = f"http://127.0.0.1:{server.server_port}", tmp_path / "blobs"
        server.store.mkdir()
        (server.store / "pulled").touch()
        server.models = {"pulled:latest": {"blobs": [server.store / "pulled"], "jinja": CHAT.jinja}}
        server.version, server.go_templates_off, server.cannot_run = "0.40.0", False, False
        server.twins, server.loaded, server.script, server.chats = {}, {}, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    record_model(folder / "base.json", make_base(folder / "base", "gpt-oss", greets=False))
    convert_base(folder / "base.json", folder / "base.gguf")
    return folder / "base.gguf"


@pytest.fixture(scope="module")
def from_library(converted):
    """The same weights, with the names and the gaps of the library's blob."""
    metadata, tensors = read_gguf(converted)
    del metadata["gpt-oss.expert_feed_forward_length"], metadata["gpt-oss.rope.scaling.type"]
    keys = {key.replace("gpt-oss.", "gptoss."): item for key, item in metadata.items()}
    keys |= {ARCHITECTURE: entry("gptoss"), "tokenizer.ggml.pre": entry("default")}
    names = {"attn_output": "attn_out", "sinks.weight": "sinks", "post_attention_": "ffn_"}
    for theirs, own in names.items():
        tensors = {name.replace(theirs, own): tensor for name, tensor in tensors.items()}
    renamed = [dataclasses.replace(tensor, name=name) for name, tensor in tensors.items()]
    write_gguf(blob := converted.with_name("library.gguf"), keys, renamed)
    return blob


@pytest.mark.slow
def test_the_librarys_gptoss_is_sent_as_gpt_oss_and_leaves_no_orphan(
    server, converted, from_library
):
    server.version = "0.33.0-rc2"
    ours, our_tensors = read_gguf(converted)
    keys, tensors = standardized(*read_gguf(from_library))
    assert keys == ours and list(tensors) == list(our_tensors)
    ollama = Client(server.url)
    with staged(ollama, DEFINITION, from_library) as staging:
        promote(ollama, staging, "mine")
    assert set(server.models) == {"pulled:latest", "mine:latest"}
    assert set(server.store.iterdir()) == {model["blobs"][0] for model in server.models.values()}

    with pytest.raises(Refusal, match="failed to validate"):
        ollama.create("as-it-is", files={"m.gguf": ollama.upload(from_library)})


def test_an_upload_needs_room_for_three_copies(server, tmp_path, monkeypatch):
    server.version = "0.33.0-rc2"
    (gguf := tmp_path / "model.gguf").write_bytes(bytes(1_000_000))
    usage, free = shutil.disk_usage(tmp_path), {server.store: 2_900_000}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=free[path]))
    with pytest.raises(UserError, match=r"needs 3 MB of disk.*blobs has"):
        Client(server.url).upload(gguf)
    assert [path.name for path in server.store.iterdir()] == ["pulled"]
    free[server.store] = 3_000_000
    assert Client(server.url).has_blob(Client(server.url).upload(gguf))


def pulled(server):
    return find_gguf(Config(base={"ollama": "pulled"}, ollama={"host": server.url}))


def test_a_jinja_template_is_not_inherited(server):
    inherited = pulled(server)[1]
    assert inherited.template is None and inherited.parameters == {"top_k": 7}
    server.models["pulled:latest"]["template"] = CHAT.go
    assert pulled(server)[1].template == CHAT.go


@pytest.mark.parametrize("name", formats())
def test_our_go_template_is_preferred_to_our_jinja(name):
    assert not prefers_jinja(compose(name).jinja, compose(name).go)


def test_our_model_is_known_while_the_server_shows_its_jinja(server):
    ours = DEFINITION.request("unused") | server.models["pulled:latest"]
    server.models["mine:latest"], server.go_templates_off = ours, True
    assert Client(server.url).show("mine")["template"] == CHAT.jinja
    assert has_stamp("mine", Client(server.url).show("mine"))
    ours["template"] += "The user's own."
    with pytest.raises(UserError, match="did not create"):
        check_server(Client(server.url), "mine", overwrite=False)


def test_a_services_store_is_measured_and_the_way_to_read_it_is_given(server, monkeypatch):
    """The tests may run as root, whom no permission stops."""

    def barred(path, *_):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "open", barred)
    assert Client(server.url).store() == server.store
    with pytest.raises(UserError, match="usermod -aG ollama"):
        pulled(server)


def test_a_windows_servers_blob_is_found_under_wsl(server, tmp_path, monkeypatch):
    server.models["pulled:latest"]["blobs"] = [r"C:\blobs\pulled"]
    (wslpath := tmp_path / "wslpath").write_text(
        f"#!/bin/sh\nprintf '%s' \"$2\" | tr '\\\\' / | sed 's|^C:|{tmp_path}|'"
    )
    wslpath.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert pulled(server)[0] == server.store / "pulled"


@pytest.fixture
def api(server):
    completions = Completions(None, Upstream(Client(server.url)), ["pulled"])
    routes = [Route("/models", completions.models), Route("/chat", completions, methods=["POST"])]
    return TestClient(Starlette(routes=routes))


def post(api, **fields):
    return api.post("/chat", json={"messages": HELLO.messages} | fields)


@pytest.fixture
def chat(server, monkeypatch, capsys):
    """Runs `shelftune chat`, and returns its exit code, stdout and stderr."""
    monkeypatch.setenv("OLLAMA_HOST", server.url)

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return main(["chat", "--no-search", "--model", "pulled", *arguments]), *capsys.readouterr()

    return run


def test_a_converted_model_is_listed_once_and_keeps_its_digest(server, api):
    before = Client(server.url).digest_of("pulled")
    for twin in ("0" * 64, "f" * 64):
        server.twins["pulled:latest"] = twin
        assert Client(server.url).digest_of("pulled") == before
        assert [entry["id"] for entry in api.get("/models").json()["data"]] == ["pulled"]


def test_a_conversion_makes_neither_a_new_teacher_nor_a_new_version(server):
    ollama, pulled = Client(server.url), server.models["pulled:latest"]
    first = OllamaTeacher(ollama, "pulled").identity
    assert first == ollama.digest_of("pulled")
    server.models["copy:latest"] = dict(pulled)
    server.twins["pulled:latest"], pulled["runner"] = "0" * 64, "ggml"
    assert OllamaTeacher(ollama, "pulled").identity == first != ollama.digest_of("pulled")
    assert not replaces(ollama, "copy", "pulled")
    pulled["blobs"] = [server.store / "other"]
    assert OllamaTeacher(ollama, "pulled").identity != first and replaces(ollama, "copy", "pulled")


def test_a_stopped_servers_model_is_found_where_its_manifest_has_moved(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
        return path

    original = {"schemaVersion": 2, "layers": []}
    digest = sha(json.dumps(original))
    legacy = write("manifests/registry.ollama.ai/library/Mine/latest", original)
    assert stored_digest(tmp_path, "mine") == digest
    (link := tmp_path / "manifests-v2/ollama.com/library/Mine/latest").parent.mkdir(parents=True)
    link.symlink_to(blob := write("blobs/manifest", original))
    legacy.write_text("{}")
    assert stored_digest(tmp_path, "mine") == digest
    twins = [("llamacpp", "0" * 64), ("ggml", digest)]
    write(blob, {"manifests": [{"runner": r, "digest": f"sha256:{d}"} for r, d in twins]})
    legacy.unlink()
    assert stored_digest(tmp_path, "mine") == digest
    blob.unlink()
    assert stored_digest(tmp_path, "mine") is None


@pytest.mark.parametrize("error", [REPEATS, *MALFORMED])
def test_a_models_fault_spoils_only_one_reply_of_a_check_or_of_study(server, error):
    ollama = Client(server.url)
    model, server.script = respondent(ollama, "pulled"), [error]
    assert format_reply(said := model.chat(HELLO)).startswith("(The model") and not said.stopped
    assert model.chat(HELLO).text == "Hello."
    server.script = [error]
    assert not _answers_and_stops(ollama, "pulled")[0] and _answers_and_stops(ollama, "pulled")[0]
    prompts = [Prompt("question", ("Mills", "It grinds."), seed, 0, 8) for seed in (0, 1)]
    for teacher in OllamaTeacher(ollama, "pulled", 1), OpenAITeacher(f"{server.url}/v1#pulled", 1):
        server.script = [error]
        assert teacher.generate(prompts) == [None, "Hello."]


@pytest.mark.parametrize("error", [*DEAD_RUNNER, "EOF"])
def test_a_dead_runner_is_not_the_models_fault(server, api, error):
    server.script, server.cannot_run = [error] * 2, True
    with pytest.raises(Refusal, match="server's log, and run again") as caught:
        respondent(Client(server.url), "pulled").chat(HELLO)
    assert not caught.value.fault
    reported = post(api).json()["error"]
    assert reported["code"] != "model_fault" and error in reported["message"]


@pytest.mark.parametrize("error", [REPEATS, *MALFORMED])
def test_chat_and_serve_name_a_models_fault_and_go_on(server, api, chat, error):
    plain = "kept repeating itself" if error == REPEATS else "could not parse"
    for stream in (False, True):
        server.script = [error]
        text = post(api, stream=stream).text
        assert plain in text and "model_fault" in text and error not in text
        assert post(api).json()["choices"][0]["message"]["content"] == "Hello."
    server.script = [error]
    code, out, err = chat(typed="One?\nTwo?\n")
    assert code == 0 and out.endswith("Hello.\n") and plain in err and "disk" not in err
    assert server.chats[-1]["messages"] == [message("user", "Two?")]


@pytest.mark.parametrize(
    ("said", "told"), [({"content": "\n"}, "empty answer"), ({"thinking": "Hm"}, "was thinking")]
)
def test_no_answer_is_an_error_and_never_an_empty_line(server, api, chat, said, told):
    server.script = [said] * 3
    code, out, err = chat("Why?")
    assert (code, out) == (1, "") and told in err
    assert told in post(api).json()["error"]["message"]
    assert post(api, max_tokens=1).is_success


@pytest.mark.parametrize(
    ("architecture", "least"), [("qwen35", False), ("gptoss", "low"), ("gpt-oss", "low")]
)
def test_thinking_is_off_unless_it_is_asked_for(server, api, chat, architecture, least):
    server.models["pulled:latest"]["thinks"] = architecture

    def asked(_):
        return server.chats[-1]["think"], server.chats[-1]["options"]["num_predict"]

    spare, ollama = 2048 * bool(least), Client(server.url)
    assert asked(respondent(ollama, "pulled").chat(HELLO)) == (least, 64 + spare)
    assert asked(_answers_and_stops(ollama, "pulled"))[0] == least
    assert asked(chat("Why?")) == (least, 2048 + spare)
    for fields in ({}, {"reasoning_effort": "none"}, {"think": False, "reasoning_effort": "high"}):
        assert asked(post(api, **fields)) == (least, 2048 + spare)
    assert asked(chat("--think", "Why?")) == asked(post(api, think=True)) == (True, 4096)
    assert asked(post(api, reasoning_effort="high")) == ("high", 4096)
    assert asked(post(api, think="medium", max_tokens=9)) == ("medium", 9)


def test_a_model_that_cannot_think_is_not_asked_to(server, api, chat):
    code, out, err = chat("--think", "Why?")
    assert (code, out) == (0, "Hello.\n") and "cannot think" in err
    assert post(api, think=True).is_success and not any("think" in c for c in server.chats)


@pytest.mark.parametrize(
    ("kind", "published", "expected"),
    [
        ("llama", {"eos_token_id": 2}, {}),
        ("smollm3", {"temperature": 0.6, "top_k": None}, {"temperature": 0.6}),
        ("qwen2", {"repetition_penalty": 1.05}, {"repeat_penalty": 1.05}),
        ("gpt_oss", {"do_sample": True}, {"temperature": 1.0, "top_p": 1.0}),
        ("qwen3_5_text", {"temperature": 0.6}, {"temperature": 0.6}),
    ],
)
def test_a_base_is_served_with_its_makers_sampling(tmp_path, kind, published, expected):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    (tmp_path / "generation_config.json").write_text(json.dumps(published))
    base = Checkpoint("base", tmp_path, "")
    found = Definition.of(Config(), CHAT, Inherited(), None, base).parameters
    assert found == {"temperature": 0.3, "repeat_penalty": 1.0} | expected
    own = Config(ollama={"parameters": {"temperature": 0.1}})
    found = Definition.of(own, CHAT, Inherited({"top_p": 0.5}), None, base).parameters
    assert (found["temperature"], found["top_p"]) == (0.1, 0.5)


def test_new_sampling_leaves_the_model_ours_the_same_version_and_the_checks_greedy(
    server, tmp_path
):
    (gguf := tmp_path / "model.gguf").write_bytes(b"weights")
    ollama = Client(server.url)
    released = dataclasses.replace(DEFINITION, parameters={"temperature": 0.3})
    ollama.create("mine:latest", **released.request(ollama.upload(gguf)))
    for parameters, differs in ({"presence_penalty": 1.5}, False), ({"num_ctx": 512}, True):
        changed = dataclasses.replace(DEFINITION, parameters=parameters)
        assert changed.notice == released.notice
        ollama.create("new:latest", **changed.request(ollama.upload(gguf)))
        assert replaces(ollama, "new", "mine") == differs
    respondent(ollama, "new").chat(HELLO)
    options = server.chats[-1]["options"]
    assert (options["temperature"], options["presence_penalty"], options["repeat_penalty"]) == (
        0,
        0,
        1,
    )
