"""Ollama from 0.30, of which no build can be installed here.

The mock follows server/create.go, images.go and routes.go of its source at 0.33.0-rc2, and has the
real llama-quantize validate a GGUF. tests/test_cloud.py has that version's cloud names.
"""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.export.base_gguf import convert_base
from shelftune.models.blob import find_gguf
from shelftune.models.chat.catalogue import compose, formats
from shelftune.models.dialect import standardized
from shelftune.models.gguf.file import ARCHITECTURE, entry, read_gguf, write_gguf
from shelftune.models.source import record_model
from shelftune.ollama.address import with_tag
from shelftune.ollama.client import Client, Refusal
from shelftune.publish.definition import Definition, has_stamp
from shelftune.publish.release import check_server, promote, staged
from shelftune.runtime.programs import program
from tiny_base import make_base

CHAT = compose("chatml")
DEFINITION = Definition("mine", "Be kind.", CHAT.go, CHAT.stops)


def prefers_jinja(jinja, go):
    """shouldPreferChatTemplate, for the wordings that our templates use."""
    theirs = {"tools": "tools" in jinja, "thinking": "<think>" in jinja and "</think>" in jinja}
    ours = {"tools": ".Tools" in go, "thinking": ".Thinking" in go and "<think>" in go}
    their_trip = "tool_calls" in jinja and '["role"] == "tool"' in jinja
    our_trip = ".Tools" in go and ".ToolCalls" in go and 'eq .Role "tool"' in go
    if sum(theirs.values()) > sum(ours.values()):
        return their_trip or not our_trip
    return theirs == ours and ours["tools"] and their_trip and not our_trip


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
        models = [{"name": name, "digest": str(m)} for name, m in self.server.models.items()]
        self.reply({"version": "0.33.0-rc2", "models": models})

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
        return getattr(self, self.path.removeprefix("/api/"))(json.loads(self.body()))

    def create(self, request):
        model = dict(self.model(request["from"]) if "from" in request else request)
        for digest in request.get("files", {}).values():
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

    def generate(self, _):
        self.reply({"done": True})

    def show(self, request):
        if not (model := self.model(request["model"])):
            return self.reply({"error": "not found"}, 404)
        go, jinja = model.get("template", ""), model.get("jinja", "")
        native = jinja and (not go or self.server.go_templates_off or prefers_jinja(jinja, go))
        modelfile = f'FROM {model["blobs"][0]}\nTEMPLATE """{go or "{{ .Prompt }}"}"""\nSYSTEM x\n'
        shown = {"template": jinja if native else go, "modelfile": modelfile}
        shown |= {"capabilities": ["completion", "tools"], "parameters": 'stop "x"\ntop_k 7'}
        return self.reply({key: model.get(key, "") for key in ("system", "license")} | shown)

    def reply(self, content, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if content is None else json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    """It has one model, `pulled`, whose template is its GGUF's."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Newer) as server:
        server.url, server.store = f"http://127.0.0.1:{server.server_port}", tmp_path / "blobs"
        server.store.mkdir()
        (server.store / "pulled").touch()
        server.models = {"pulled:latest": {"blobs": [server.store / "pulled"], "jinja": CHAT.jinja}}
        server.go_templates_off = False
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
