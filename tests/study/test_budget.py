import json
import os
import shutil
import signal
import threading
import time
import tracemalloc
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch

from shelftune.compute.device import Device
from shelftune.compute.estimate import Rates
from shelftune.compute.model import load_model
from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.source import record_model
from shelftune.runtime.files import read_json, read_jsonl, write_jsonl
from shelftune.study.__main__ import study
from shelftune.study.fetch import fetch_teacher
from shelftune.study.mix import PassageRows, question_row
from shelftune.study.outputs import studied_beside
from shelftune.study.passages import book_passages
from shelftune.study.recipe import words_key
from shelftune.study.shard import study_shard
from shelftune.study.shelf import plan_work
from shelftune.study.teachers import served
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import Prompt
from tiny_base import make_base

MILLS = [f"The {name} Mill grinds {n + 12} sacks." for n, name in enumerate(["Ash", "Elm", "Yew"])]


@pytest.fixture
def run(tmp_path, monkeypatch, tiny_base):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(served, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setattr(Device, "flops", lambda _: 1e11)  # Measuring takes longer than most tests.
    record_model(tmp_path / "base", tiny_base)

    def run_study(texts, host=None, train=None, **keys):
        write_jsonl(tmp_path / "dataset", [{"id": text, "text": text} for text in texts])
        config = Config(study=keys, ollama={"host": host}, train=train or {})
        fetch_teacher(config, tmp_path / "teacher")
        rows, questions, stats = (tmp_path / name for name in ("rows", "questions", "stats"))
        inputs = (tmp_path / name for name in ("dataset", "base", "teacher"))
        study(config, *inputs, rows, questions, stats)
        return list(read_jsonl(rows)), list(read_jsonl(questions)), read_json(stats)

    return run_study


class Scripted(BaseHTTPRequestHandler):
    """A teacher whose faults can be chosen, which no real one's can."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = body["messages"][-1]["content"]
        self.server.asked.append(asked)
        mill = asked.split(" Mill")[0].split()[-1]
        number = asked.split("grinds ")[1].split()[0]
        if asked.startswith("Source"):
            said = f"It grinds {number} sacks."
        elif asked.endswith("Yes or No."):
            said = self.server.verdict
        elif len(body["messages"]) == 1:
            answer = {"Elm": "grinds 99", "Yew": f"never grinds {number}"}.get(mill)
            said = (
                f"Q: What does the {mill} Mill grind? A: It {answer or f'grinds {number}'} sacks."
            )
        else:
            said = f"And {'so ' * (body['seed'] % 17)}what does the {mill} Mill grind?"
        reply = json.dumps({"choices": [{"message": {"content": self.server.dress(said)}}]})
        status, reply = self.server.faults.pop(0) if self.server.faults else (200, reply)
        self.send_response(status)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def teacher():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.asked, server.faults = [], []
        server.dress, server.retry_after, server.verdict = str, "", "Yes"
        server.address = f"http://127.0.0.1:{server.server_port}/v1#scripted"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def answers(rows, kind="question"):
    return {row["messages"][1]["content"] for row in rows if row["kind"] == kind}


def test_written_answers_with_a_wrong_number_or_a_negation_are_rejected(run, teacher):
    teacher.faults = [(503, "busy"), (200, "not json"), (429, "slow down")]
    rows, held_out, stats = run(MILLS, teacher=teacher.address, ratio=30)
    assert answers(rows) == {"It grinds 12 sacks."} and not answers(rows, "cue")
    assert (stats["answers"], stats["ratio"], len(stats["methods"])) == ("written", 30, 4)
    assert stats["rejected"]["number not in the passage"] > 0
    assert stats["rejected"]["changes the fact"] > 0
    assert (stats["sentences_covered"], stats["sentences"]) == (1, 3)
    trained = {row["messages"][0]["content"] for row in rows if "messages" in row}
    assert held_out and not trained & {question["question"] for question in held_out}
    assert all(question["answers"][0] in question["source"] for question in held_out)


@pytest.mark.parametrize(("verdict", "kept"), [("<think>Hm.</think>No, it does not.", 0), ("", 20)])
def test_a_served_teacher_judges_and_its_silence_keeps_the_rows(
    run, teacher, monkeypatch, verdict, kept
):
    monkeypatch.setattr(served, "EMPTY_TOLERATED", 0)
    teacher.verdict, kinds = verdict, [f"It grinds {'fine ' * n}rye." for n in range(20)]
    many = "\n".join(f"Q: What does the Ash Mill grind? A: {kind}" for kind in kinds)
    teacher.dress = lambda said: many if said.startswith("Q:") else said
    text = "The Ash Mill grinds 12 sacks of fine rye."
    rows, _, _ = run([text], teacher=teacher.address, ratio=200)
    assert len(answers(rows)) == kept


def test_a_cache_entry_keeps_the_name_and_keys_that_users_have_stored(run, teacher, monkeypatch):
    """The name is the one that 3ae4cbc gives. If it changes, every user studies again."""
    monkeypatch.setattr(served, "without_password", lambda _: "http://teacher")
    run(MILLS[:1], teacher=teacher.address, answers="extractive")
    entry = read_json(Path(".shelftune/study/ea/eaa259785effbc73.json"))
    assert list(entry) == ["rows", "held_out", "rejected", "covered"]


@pytest.mark.parametrize("method", ["sentences", "masked"])
def test_a_removed_method_is_refused_with_the_next_step(tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=f"no method `{method}`.*delete `study.methods`"):
        load_config({"study": {"methods": [method]}})


def test_edited_word_lists_are_not_served_from_the_cache(run, teacher, monkeypatch):
    run(MILLS[:1], teacher=teacher.address, answers="extractive")
    teacher.asked.clear()
    monkeypatch.setattr("shelftune.study.recipe.parsed_fingerprint", lambda _: "edited")
    monkeypatch.setattr("shelftune.study.budget.words_key", words_key.__wrapped__)
    run(MILLS[:1], teacher=teacher.address, answers="extractive")
    assert teacher.asked


def test_a_failing_teacher_stops_the_stage_and_finished_passages_are_kept(run, teacher):
    run(MILLS[:1], teacher=teacher.address)
    teacher.faults = [(500, "down")] * 999
    with pytest.raises(UserError, match="failed 4 times: status 500"):
        run(MILLS, teacher=teacher.address)
    assert run(MILLS[:1], teacher=teacher.address)[0]
    teacher.faults = [(401, "no key")] * 999
    with pytest.raises(UserError, match=served.KEY_VARIABLE):
        run(MILLS, teacher=teacher.address)


def completion(content):
    return 200, json.dumps({"choices": [{"message": {"content": content}}]})


@pytest.mark.parametrize(
    "dress",
    [
        lambda line: f"<think>Hm.</think>Question: {line}\nMore.",
        lambda line: f"Sure! Here is one:\n\n{line}",
        lambda line: f"Certainly!\n```\n{line}\n```",
        lambda line: f'1. "{line}"',
        lambda line: f"**{line}**",
        lambda line: f"Let me think.\n</think>\n{line}",
        lambda line: f"\ud83d{line}",
        lambda line: [{"type": "thinking", "thinking": "Hm?"}, {"type": "text", "text": line}],
    ],
)
def test_a_reply_in_any_dress_gives_the_plain_replys_rows(run, teacher, dress):
    plain = run(MILLS, teacher=teacher.address, answers="extractive")
    teacher.dress = dress
    assert run(MILLS, teacher=f"{teacher.address}-dressed", answers="extractive")[:2] == plain[:2]


@pytest.mark.parametrize(
    ("content", "kind"), [(None, "written"), ("", "extractive"), ("<think>Hm, so", "written")]
)
def test_an_empty_reply_is_asked_for_again_and_many_stop_the_stage(run, teacher, content, kind):
    run = partial(run, answers=kind)
    teacher.faults = [completion(content)]
    assert run(MILLS[:1], teacher=teacher.address)[2]["rejected"]["no reply"] == 1
    assert "no reply" not in run(MILLS[:1], teacher=teacher.address)[2]["rejected"]
    teacher.faults = [completion(content)] * 999
    with pytest.raises(
        UserError, match=f'hold no text, such as: {{"content": {json.dumps(content)}'
    ):
        run(MILLS + [f"A {mill}" for mill in MILLS], teacher=teacher.address, ratio=40)


def test_retry_after_is_obeyed(run, teacher, monkeypatch):
    waits = []
    monkeypatch.setattr(served, "sleep", waits.append)
    teacher.faults, teacher.retry_after = [(429, "slow down")], "42"
    run(MILLS[:1], teacher=teacher.address)
    assert waits == [42]


def test_ctrl_c_does_not_wait_for_the_server(run, teacher):
    released, first = threading.Event(), threading.Lock()

    def hang(said):
        if first.acquire(blocking=False):
            time.sleep(0.5)  # Python misses a signal that comes just as it starts to wait.
            os.kill(os.getpid(), signal.SIGINT)
        released.wait(20)
        teacher.answered = True
        return said

    teacher.dress, teacher.answered = hang, False
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(MILLS, teacher=teacher.address)
        assert not teacher.answered
    finally:
        signal.signal(signal.SIGINT, before)
        released.set()


def test_the_budget_holds_and_the_coverage_is_reported(run, teacher):
    keys = {"teacher": teacher.address, "methods": ["questions", "cues"]}
    _, _, whole = run(MILLS, **keys)
    rows, held_out, part = run(MILLS, **keys, budget=whole["tokens"] - 1)
    (other,) = (question for question in held_out if question.get("studied") is False)
    assert other["answers"][0] in other["source"] and other["source"] not in str(rows)
    assert 0 < part["tokens"] < whole["tokens"]
    assert (part["passages_studied"], part["passages"]) == (2, 3)
    assert sorted(part["sentences_by_row"].values()) == [[0, 1], [1, 1], [1, 1]]
    with pytest.raises(UserError, match="too few for even one passage"):
        run(MILLS, teacher=teacher.address, budget=5)


def test_with_study_off_there_are_no_rows(run):
    rows, held_out, stats = run(MILLS, enabled=False, teacher="never/fetched")
    assert (rows, held_out, stats["enabled"]) == ([], [], False)


def test_the_cpu_guard_covers_training_before_study_starts(run, teacher, monkeypatch):
    monkeypatch.setattr(Device, "flops", lambda _: 1e6)
    monkeypatch.setattr("shelftune.compute.device._available", lambda: ["cpu"])
    with pytest.raises(UserError, match="No GPU was found"):
        run(MILLS, teacher=teacher.address)
    assert not teacher.asked


@pytest.mark.parametrize("route", ["ollama", "openai"])
def test_a_real_server_teaches_and_a_useless_teachers_lines_are_rejected(run, built, ollama, route):
    name = "ollama:tiny-model" if route == "ollama" else f"{ollama.url}/v1#tiny-model"
    rows, _, stats = run(MILLS[:1], host=ollama.url, teacher=name, answers="extractive")
    assert sum(stats["rejected"].values()) >= 5 and stats["sentences_covered"] == 0
    assert answers(rows, "cue") == {MILLS[0]}


def test_a_mistyped_address_is_named(run):
    with pytest.raises(UserError, match=r"`study\.teacher` is not a valid address"):
        run(MILLS, teacher="http://127.0.0.1:80o0/v1#any")


def test_a_model_that_ollama_lacks_is_named(run, ollama):
    with pytest.raises(UserError, match="ollama pull absent:1b"):
        run(MILLS, host=ollama.url, teacher="ollama:absent:1b")


def test_batched_writing_equals_transformers_one_prompt_at_a_time(tmp_path):
    base, cpu = make_base(tmp_path, greets=False), Device("cpu", torch.float32)
    local, model = LocalTeacher(base, cpu), load_model(base, cpu)
    prompts = [Prompt("question", ("Mills", m * n), 0, 0, 3 + n) for n, m in enumerate(MILLS, 1)]
    for prompt, reply in zip(prompts, local.generate(prompts), strict=True):
        ids = torch.tensor([local._tokenizer.encode(prompt.preamble + prompt.query).ids])
        plain = model.generate(ids, max_new_tokens=prompt.max_tokens, do_sample=False)
        assert reply and local._tokenizer.decode(plain[0, ids.shape[1] :].tolist()).startswith(
            reply
        )

    sampled = [Prompt("question", ("Mills", MILLS[0]), seed, 1.0, 5) for seed in range(4)]
    together = local.generate(sampled)
    assert len(set(together)) > 1
    assert together == [local.generate([prompt])[0] for prompt in sampled]


def test_a_new_book_or_ratio_asks_the_teacher_only_what_is_new(run, teacher):
    keys = {"teacher": teacher.address, "answers": "extractive"}
    before, _, _ = run(MILLS[:2], **keys)
    teacher.asked.clear()
    after, _, cheap = run(MILLS, **keys)
    assert teacher.asked and all("Yew" in asked for asked in teacher.asked)
    assert all(row in after for row in before)
    teacher.asked.clear()
    assert run(MILLS, **keys, ratio=40)[2]["tokens"] > 3 * cheap["tokens"] and not teacher.asked


def test_a_budget_in_hours_goes_by_the_rates_that_it_first_met(run, teacher, monkeypatch):
    texts = [f"The Mill {n} grinds {n + 12} sacks of rye." for n in range(40)]
    keys = {"teacher": teacher.address, "methods": ["cues"]}
    keys["train"] = {"tool_rows": 0, "general_rows": 0, "reading_rows": 0}
    monkeypatch.setattr("shelftune.study.session.rates_on", lambda *_, **__: Rates(0, 0, 1, 0, 0))
    assert 3000 < run(texts, budget="1 hour", **keys)[2]["tokens"] < 3600
    monkeypatch.setattr("shelftune.study.session.rates_on", lambda *_, **__: Rates(0, 0, 9, 0, 0))
    assert 1400 < run(texts, budget="0.5h", **keys)[2]["tokens"] < 1800
    assert run(texts, budget="all", **keys)[2]["passages_studied"] == 40


def test_spare_hours_raise_the_ratio_and_short_hours_cover_the_shelf_first(
    run, teacher, monkeypatch
):
    texts = [f"The Mill {n} grinds {n + 12} sacks of rye." for n in range(10)]
    keys = {"teacher": teacher.address, "methods": ["cues"], "ratio": 24}
    keys["train"] = {"tool_rows": 0, "general_rows": 0, "reading_rows": 0}
    monkeypatch.setattr("shelftune.study.session.rates_on", lambda *_, **__: Rates(0, 0, 1, 0, 0))
    short, long = (run(texts, budget=hours, **keys)[2] for hours in ("1 h", "4 h"))
    assert short["passages_studied"] == long["passages_studied"] == 10
    assert short["ratio"] < 24 < long["ratio"] and 0.85 < long["tokens"] / (4 * 3600) < 1


def test_a_sample_of_a_large_shelf_plans_what_all_of_it_would(tmp_path, monkeypatch):
    sentences = [f"The Mill {n} grinds {'very ' * (n % 7)}fine rye." for n in range(1200)]
    rows = [{"id": str(n), "text": " ".join(sentences[n : n + 8])} for n in range(0, 1200, 6)]
    write_jsonl(tmp_path / "dataset", rows)
    arguments = Config(study={"budget": "all"}), tmp_path / "dataset", None, "written", None
    whole = plan_work(*arguments).work.studied
    monkeypatch.setattr("shelftune.study.shelf.SAMPLE_CHARS", 15_000)
    assert 0 < abs(plan_work(*arguments).work.studied / whole - 1) < 0.03


def test_a_written_method_is_refused_for_an_extractive_teacher(run, teacher):
    with pytest.raises(UserError, match="`rewrites` needs a teacher that writes its own answers"):
        run(MILLS, teacher=teacher.address, answers="extractive", methods=["rewrites"])


@pytest.mark.parametrize(("finish", "kept"), [("stop", 2), ("length", 1)])
def test_answers_of_several_lines_are_whole_unless_the_server_cut_one(run, teacher, finish, kept):
    steps = ["1. Open the sluice.\n2. Free the wheel.", "A miller needs:\n- a scoop\n- a sack"]
    said = f"Q: How is the Ash Mill started?\nA: {steps[0]}\n"
    said += f"Q: What does a miller need?\nA: {steps[1]}"
    choice = {"message": {"content": said}, "finish_reason": finish}
    teacher.faults = [(200, json.dumps({"choices": [choice]}))] * 99
    text = "The Ash Mill grinds when a miller with a scoop opens the sluice and frees the wheel."
    rows, _, _ = run([text], teacher=teacher.address)
    assert answers(rows) == set(steps[:kept]) and len(rows) == 1 + kept


def test_the_memory_that_study_holds_does_not_grow_with_its_rows(tmp_path):
    (passage,) = book_passages([{"id": "a", "text": MILLS[0]}])
    with studied_beside(tmp_path / "rows") as studied:
        tracemalloc.start()
        for n in range(400):
            row = question_row("question", f"What of mill {n}?", "It grinds. " * 1000)
            studied.add(passage, PassageRows([row, row]), written=True)
        assert sum(1 for _ in studied.rows()) == 400
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1e6 and not list(tmp_path.iterdir())


def test_shards_ask_what_one_job_would_and_leave_it_nothing_to_write(run, teacher, tmp_path):
    keys = {"teacher": teacher.address, "answers": "extractive", "methods": ["questions"]}
    alone = run(MILLS, **keys)
    asked, teacher.asked = teacher.asked, []
    shutil.rmtree(tmp_path / ".shelftune")
    inputs = [tmp_path / name for name in ("dataset", "base", "teacher")]
    for shard in (1, 2):
        study_shard(Config(study=keys | {"shards": 2}), *inputs, shard, tmp_path / "shard")
        assert read_json(tmp_path / "shard")["passages"] == 3 - shard
    assert len(teacher.asked) == 5 * len(MILLS)
    assert run(MILLS, **keys, shards=2) == alone and sorted(teacher.asked) == sorted(asked)


def test_a_teacher_that_would_end_its_turn_at_once_still_writes(tiny_base):
    cpu = Device("cpu", torch.float32)
    model = load_model(tiny_base, cpu)
    vocabulary = json.loads((tiny_base.folder / "tokenizer.json").read_bytes())["added_tokens"]
    end = next(token["id"] for token in vocabulary if token["special"])

    def favour_the_end(_module, _inputs, logits):
        logits[..., end] = 1000

    model.get_output_embeddings().register_forward_hook(favour_the_end)
    asked = Prompt("question", ("Mills", MILLS[0]), 0, 0.8, 8)
    first_token = LocalTeacher(tiny_base, cpu).generate([replace(asked, max_tokens=1)])
    assert (
        all(first_token)
        and LocalTeacher(tiny_base, cpu).use(model).generate([asked]) == first_token
    )
