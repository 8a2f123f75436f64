"""Builds that test the plumbing. A random model can only memorise, so it learns one tool call."""

import json

from shelftune.models.chat.messages import call_message, message, tool

TOOL = tool("moor", "Moor a boat", {"berth": {"type": "integer"}})
REQUEST = [message("system", "Run the harbour."), message("user", "Moor it at berth 7.")]
THOUGHT = "Use moor."
CALL = {"name": "moor", "arguments": {"berth": 7}}
# A tiny random base learns its few rows by heart with these.
FAST = {"learning_rate": 4e-3, "loraplus_ratio": 1, "adam_beta1": 0.9}


def prepare(work, name, base, train=(), **keys):
    """A library of records: the call, what follows it, and the greeting that the checks ask for."""
    call = call_message(**CALL) | {"thinking": THOUGHT}
    hello = message("assistant", "Hello there.") | {"thinking": "Greet."}
    rows = [{"messages": [*REQUEST, call], "tools": [TOOL]}]
    rows += [{"messages": [message("user", "Say hello."), hello]}]
    rows += [{"text": f"Berth {n} of the harbour is {n * 3 + 2} metres deep."} for n in range(6)]
    if not name.endswith("-oss"):  # The checks turn thinking off, which only gpt-oss cannot do.
        direct = message("assistant", "Hello there.")
        rows[-1] = {"messages": [message("user", "Say hello in one short sentence."), direct]}
    work.books.mkdir(parents=True)
    (work.books / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = {"epochs": 160, "batch_size": 8, "rank": 16, "tool_rows": 0, "general_rows": 0}
    settings |= FAST | {"optimizer": "adamw", "precision": "float32", "reading_rows": 0}
    work.configure(
        name=name,
        system="",
        base=base,
        study={"enabled": False},
        search={"dense": False},
        train=settings | dict(train),
        ollama={"require_tools": False, "parameters": {"num_thread": 1}},
    )
    work.configure(**keys)
    return work


def served_reply(ollama, name):
    options = {"temperature": 0, "num_predict": 200}
    return ollama.ask("chat", model=name, messages=REQUEST, tools=[TOOL], options=options)[
        "message"
    ]


def calls(reply):
    return [{key: call["function"][key] for key in CALL} for call in reply.get("tool_calls", [])]


def figures(work, name="same_log_probabilities"):
    return next(c["figures"] for c in work.read("verify.json")["checks"] if c["name"] == name)
