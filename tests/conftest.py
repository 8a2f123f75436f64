import functools
import os
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from servers import own_server
from shelftune.folders import user_cache
from shelftune.ollama.client import Client
from shelftune.runtime.programs import fetch_packages
from shelftune.workflow.guards import SAMPLE
from workdir import Workdir

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Tiny models gain nothing from threads, and threads that wait for a busy core lose a great deal.
os.environ["OMP_NUM_THREADS"] = "1"
# Each stage is a new process, which would otherwise compile our source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
STARTUP = Path(__file__).with_name("startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(STARTUP)]))

NAME = "tiny-model"

# They register a torch backend for good, so compute/test_gpu.py runs them in their own process.
collect_ignore = ["gpu"]


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """A real server, with a store of its own."""
    with own_server(tmp_path_factory.mktemp("ollama")) as url:
        yield Client(url)


@pytest.fixture(scope="session")
def old_ollama(tmp_path_factory):
    home = tmp_path_factory.mktemp("old-ollama")
    old = fetch_packages("ollama", ["conda-forge"], ["ollama ==0.13.5 cpu*"]) / "bin/ollama"
    with own_server(home, old) as url:
        yield Client(url)


@pytest.fixture(scope="module")
def browser():
    """Not for a session: while Playwright runs, its event loop keeps out any other."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def closed_url():
    """A loopback address that is ours, and where nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    from tiny_base import make_base

    return make_base(tmp_path_factory.mktemp("tiny-base"))


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """A base of any kind, with random weights, by the kind's name. Tests only read it."""
    from tiny_base import make_base

    return functools.cache(
        lambda kind: make_base(tmp_path_factory.mktemp("base"), kind, greets=False)
    )


@pytest.fixture(scope="session")
def environment(tmp_path_factory, ollama):
    """Keeps a build away from the user's Ollama and caches. Fetched programs are shared."""
    cache = tmp_path_factory.mktemp("cache")
    (user_cache() / "programs").mkdir(parents=True, exist_ok=True)
    (cache / "programs").symlink_to(user_cache() / "programs")
    return {"OLLAMA_HOST": ollama.url, "SHELFTUNE_CACHE": str(cache)}


@pytest.fixture
def empty(tmp_path, environment):
    """A working folder with the default config and no books."""
    (tmp_path / "work").mkdir()
    return Workdir(tmp_path / "work", dict(environment))


@pytest.fixture
def real_size(empty):
    """The same, for a build of the real base."""
    empty.cores = "all"
    return empty


@pytest.fixture(scope="session")
def built(tmp_path_factory, environment, ollama, tiny_base):
    """A finished build of the tiny base, published as tiny-model. Tests only read it."""
    work = Workdir(tmp_path_factory.mktemp("built") / "building", environment)
    shutil.copytree(SAMPLE, work.books)
    work.configure(
        name=NAME,
        base={"model": str(tiny_base.folder)},
        study={"teacher": "base", "budget": 4000},
        train={"max_length": 256, "rank": 8, "tool_rows": 8, "general_rows": 16, "reading_rows": 4},
        search={"dense": False},
        ollama={"require_tools": False, "parameters": {"num_thread": 1}},
    )
    work.run()
    # A copy owns the model only if the folder that published it is gone, as after a move.
    work.path = work.path.rename(work.path.with_name("work"))
    ollama.copy(NAME, f"{NAME}-as-built")
    return work


@pytest.fixture
def work(built, ollama, tmp_path):
    """A copy of that build, to change. Its model is put back afterwards."""
    yield built.copy(tmp_path / "work")
    ollama.copy(f"{NAME}-as-built", NAME)
