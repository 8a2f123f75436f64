"""The box's loopback Ollama, reached through a real sshd."""

import json
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

from servers import listens, sshd, wait_until
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama import placement
from shelftune.ollama.placement import host_name, ollama_host
from shelftune.ollama.server import connect

pytestmark = pytest.mark.slow


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    with sshd(tmp_path) as (daemon, keys):
        yield psutil.Process(daemon.pid), keys


def version(client):
    with suppress(UserError):
        return client.version()


def test_the_default_is_the_boxs_ollama_and_it_survives_a_dropped_link(box, ollama, monkeypatch):
    daemon, keys = box
    monkeypatch.setattr(placement, "LOCAL_URL", ollama.url)
    with connect(host := ollama_host(Config(ssh=keys))) as client:
        assert client.version() == ollama.version() and client.address != ollama.url
        port = urlsplit(client.address).port
        assert client.url == host_name(host) and str(port) not in client.url
        for session in daemon.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                session.kill()
        wait_until(lambda: not listens(port))
        assert wait_until(lambda: version(client)) == ollama.version()


def test_the_tunnel_ends_with_a_killed_process(box, ollama):
    stage = (
        "import sys, time\n"
        "from shelftune.config.model import Ssh\n"
        "from shelftune.ollama.tunnel import open_tunnel\n"
        "print(open_tunnel(Ssh.model_validate_json(sys.argv[1]), sys.argv[2]), flush=True)\n"
        "time.sleep(60)"
    )
    command = [sys.executable, "-c", stage, json.dumps(box[1]), ollama.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        port = urlsplit(process.stdout.readline().strip()).port
        assert listens(port)
        process.kill()
    wait_until(lambda: not listens(port), 20)


def test_errors_name_the_box_and_the_next_step(box, tmp_path, closed_url):
    host = ollama_host(Config(ssh=box[1] | {"ollama": closed_url}))
    (tmp_path / "known_hosts").rename(tmp_path / "kept")
    with pytest.raises(UserError, match="check the fingerprint"), connect(host):
        pass
    (tmp_path / "kept").rename(tmp_path / "known_hosts")
    with pytest.raises(UserError, match=r"ssh://.*Start it on the box"), connect(host) as client:
        client.version()
