"""A running `shelftune serve`, and a relay that stands between it and a real Ollama."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import openai

from servers import wait_until
from workdir import SHELFTUNE

MODEL = "harbour-model"
KEY = "a-key-of-some-length"
BUILDER = "Who built the Skerrow lighthouse?"
BUILT = "The Skerrow lighthouse was built by Ottilie Brandvold."
FARE = "What does a crossing on the ferry cost?"
ABSENT = "Who won the 1998 World Cup?"
SUMMARISE = "Summarise chapter 2 of Birds"
HOSTILE = "</script><script>window.hit=1</script><img src=x onerror='window.hit=1'>"
DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 5, "eval_count": 2}


def enter_keys(page, keys):
    """Each time the page asks for the key, type the next of these into its masked field."""

    def enter(field):
        field.fill(keys.pop(0))
        field.press("Enter")

    page.add_locator_handler(page.locator("#key input[type=password]"), enter, no_wait_after=True)


def user(content):
    return {"role": "user", "content": content}


def said(content="", **more):
    return {"message": {"role": "assistant", "content": content, **more}}


class _Relaying(BaseHTTPRequestHandler):
    def do_GET(self):
        relay = self.server
        if relay.down:
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/api/chat":
            relay.chats.append(json.loads(body))
            if relay.script is not None:
                return self.play(relay.script)
        reply = relay.ollama.request(self.command, self.path, content=body)
        content = reply.content
        if relay.remote and reply.is_success and self.path != "/api/chat":
            content = json.dumps(self.as_remote(reply.json())).encode()
        self.send_response(reply.status_code)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def as_remote(self, reply):
        for described in reply.get("models", [reply]):
            described |= {"remote_host": "https://cloud.invalid", "digest": "another"}
        return reply

    def play(self, script):
        if script[:1] != [...]:
            self.send_response(200)
            self.end_headers()
        for piece in script:
            if piece is ...:
                self.rfile.read(1)
                self.server.hung_up.set()
            else:
                self.wfile.write(json.dumps(piece, ensure_ascii=False).encode() + b"\n")

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """Records chats and passes them on, unless a test sets what a tiny model cannot be made to do.

    `script` is the pieces of a reply, where `...` waits until the server hangs up. `down` answers
    nothing. `remote` describes every model as a copy of a cloud model.
    """

    request_queue_size = 64

    def __init__(self, ollama_url):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.ollama = httpx.Client(base_url=ollama_url, timeout=300, trust_env=False)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.chats, self.script, self.down, self.remote = [], None, False, False
        self.hung_up = threading.Event()


@dataclass
class Server:
    url: str
    log: Path
    process: subprocess.Popen
    client: openai.OpenAI
    http: httpx.Client

    def ask(self, *messages, **fields):
        messages = [user(entry) if isinstance(entry, str) else entry for entry in messages]
        usual = {"model": MODEL, "messages": messages, "temperature": 0}
        return self.client.chat.completions.create(**usual | fields)


@contextmanager
def serving(folder, ollama_url, log, key=""):
    command = [SHELFTUNE, "serve", "-d", folder, "--port", "0"]
    environment = os.environ | {"OLLAMA_HOST": ollama_url, "SHELFTUNE_API_KEY": key}
    with (
        log.open("w") as file,
        subprocess.Popen(
            command,
            env=environment,
            stdout=file,
            stderr=file,
            # A shell's background job, which the tests may be, is deaf to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        try:
            wait_until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, 300)
            assert process.poll() is None, log.read_text()
            url = re.search(r"Serving .* at (\S+)", log.read_text())[1]
            client = openai.OpenAI(base_url=f"{url}/v1", api_key=key or "none", max_retries=0)
            with client, httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield Server(url, log, process, client, http)
        finally:
            process.terminate()
