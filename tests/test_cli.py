import os
import subprocess
import sys
from pathlib import Path

from tiny_tokenizers import GREETING


def chat(work, *arguments, typed=""):
    command = [Path(sys.executable).with_name("shelftune"), "chat", "-d", work.path, *arguments]
    environment = os.environ | work.environment
    return subprocess.run(command, input=typed, capture_output=True, text=True, env=environment)


def test_chat_answers_each_line_until_bye(built):
    done = chat(built, typed="Hello!\n\nHi there\n/bye\nNot asked\n")
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 2
    assert done.stdout.startswith(GREETING[:5])


def test_chat_before_a_build_says_what_to_do(empty):
    done = chat(empty, "--model", "never-built", "Hello")
    assert done.returncode == 1
    assert "no model never-built. Build it first" in done.stderr
