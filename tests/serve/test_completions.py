"""The OpenAI routes, through the `openai` package, to a real Ollama."""

import json

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from plumbing import CALL, TOOL
from serve.harness import ABSENT, BUILDER, BUILT, DONE, FARE, MODEL, said, user
from tiny_tokenizers import GREETING

both_ways = pytest.mark.parametrize("stream", [False, True])


def forced(value):
    """A response format that leaves even a tiny model one thing to say."""
    return {"type": "json_schema", "json_schema": {"name": "it", "schema": {"const": value}}}


def test_a_reply_is_the_models_own_and_its_sources_follow(server, relay):
    reply = server.ask(BUILDER)
    ChatCompletion.model_validate(reply.to_dict())
    (chat,) = relay.chats
    assert BUILT in chat["messages"][-1]["content"]
    assert (chat["truncate"], chat["shift"], chat["options"]["num_predict"]) == (False, False, 2048)
    direct = relay.ollama.post("/api/chat", json=chat | {"stream": False}).json()
    answer, listing = reply.choices[0].message.content.split("\n\nSources:\n")
    assert answer == direct["message"]["content"] != ""
    assert "The lighthouse, pages 3-4 (port/harbour.pdf)" in listing and BUILT in listing
    source = reply.sources[0]
    assert source.keys() >= {"path", "title", "chapter", "pages", "id", "text"}
    assert (source["path"], source["pages"], source["quote"]) == ("port/harbour.pdf", [3, 4], BUILT)
    counts = direct["prompt_eval_count"], direct["eval_count"]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == counts
    assert reply.usage.total_tokens == sum(counts)
    assert (reply.model, reply.choices[0].finish_reason) == (MODEL, "stop")


def test_a_stream_adds_up_to_the_whole_reply(server):
    whole = server.ask(BUILDER)
    *chunks, last = server.ask(BUILDER, stream=True, stream_options={"include_usage": True})
    assert len({ChatCompletionChunk.model_validate(c.to_dict()).id for c in [*chunks, last]}) == 1
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == whole.choices[0].message.content
    assert [c.sources for c in chunks if hasattr(c, "sources")] == [whole.sources]
    assert [c.choices[0].finish_reason for c in chunks[-2:]] == [None, "stop"]
    assert (last.choices, last.usage) == ([], whole.usage)
    assert not any(chunk.usage for chunk in server.ask(BUILDER, stream=True))


@pytest.mark.parametrize(("question", "ours"), [(ABSENT, {}), (BUILDER, {"search": False})])
def test_without_sources_the_reply_stands_alone(server, relay, question, ours):
    reply = server.ask(question, extra_body=ours)
    assert (reply.sources, reply.choices[0].message.content) == ([], GREETING)
    assert relay.chats[0]["messages"] == [user(question)]


def test_a_follow_up_is_looked_up_with_its_context(server, relay):
    first = server.ask(BUILDER).choices[0].message
    parts = [{"type": "text", "text": text} for text in ("And when", "was that?")]
    reply = server.ask({"role": "developer", "content": "Be brief."}, BUILDER, first, user(parts))
    assert reply.sources[0]["chapter"] == "The lighthouse"
    system, _, earlier, asked = relay.chats[-1]["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    assert earlier["content"] == first.content.partition("\n\nSources:")[0]
    assert "And when\nwas that?" in asked["content"]
    assert server.ask(user(parts)).sources == []


def test_sampling_limits_and_stops(server, relay):
    sampling = {"temperature": 1.5, "top_p": 0.5, "seed": 7, "presence_penalty": 0.25}
    server.ask(ABSENT, max_tokens=3, **sampling)
    assert relay.chats[0]["options"].items() >= sampling.items()
    for limit in ("max_tokens", "max_completion_tokens"):
        reply = server.ask(ABSENT, **{limit: 1})
        assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (1, "length")
    assert server.ask(ABSENT, stop=" there").choices[0].message.content == "Hello"
    assert relay.chats[-1]["options"]["stop"] == ["<|im_end|>", " there"]
    assert server.ask(ABSENT, max_tokens=10**12, stop=None).choices[0].message.content == GREETING


def test_json_is_not_spoilt_by_a_listing(server, relay):
    reply = server.ask(FARE, response_format=forced({"crowns": 14}))
    assert json.loads(reply.choices[0].message.content) == {"crowns": 14}
    assert reply.sources[0]["chapter"] == "The ferry"
    reply = server.ask(FARE, response_format={"type": "json_object"}, max_tokens=2)
    assert relay.chats[-1]["format"] == "json" and "Sources" not in reply.choices[0].message.content


def test_a_tool_call_and_its_result_come_back_whole(server, relay):
    fields = {"model": "harbour-caller", "tools": [TOOL]}
    reply = server.ask(FARE, response_format=forced(CALL), **fields)
    ChatCompletion.model_validate(reply.to_dict())
    message = reply.choices[0].message
    (call,) = message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == tuple(CALL.values())
    assert (message.content, reply.choices[0].finish_reason) == (None, "tool_calls")
    server.ask(FARE, message, {"role": "tool", "tool_call_id": call.id, "content": "Ok"}, **fields)
    chat = relay.chats[-1]
    assert chat["tools"] == [TOOL]
    assert chat["messages"][1:] == [
        {"role": "assistant", "content": "", "tool_calls": [{"id": call.id, "function": CALL}]},
        {"role": "tool", "content": "Ok", "tool_call_id": call.id, "tool_name": "moor"},
    ]


def test_streamed_calls_are_kept_apart_and_get_no_listing(server, relay):
    relay.script = [said(tool_calls=[{"function": CALL}])] * 2 + [DONE]
    with server.client.chat.completions.stream(model=MODEL, messages=[user(FARE)]) as stream:
        reply = stream.get_final_completion()
    (choice,) = reply.choices
    calls = choice.message.tool_calls
    assert [json.loads(call.function.arguments) for call in calls] == [CALL["arguments"]] * 2
    assert calls[0].id != calls[1].id and choice.finish_reason == "tool_calls"
    assert reply.sources and not choice.message.content


def test_tool_choice_narrows_what_is_offered_and_forces_a_call(server, relay):
    """Ollama reads the forced JSON as a call with one template, and as text with the other."""
    parameters = {"properties": {"berth": {"$ref": "#/$defs/berth"}}, "required": ["berth"]}
    parameters |= {"type": "object", "$defs": {"berth": {"const": 7}}}
    moor, sail = (
        {"type": "function", "function": {"name": name, "parameters": parameters}}
        for name in ("moor", "sail")
    )
    assert not server.ask(ABSENT, tools=[moor], tool_choice="none").choices[0].message.tool_calls
    for model in (MODEL, "harbour-caller"):
        for choice, names in (("required", ("moor", "sail")), (sail, ("sail",))):
            reply = server.ask(FARE, model=model, tools=[moor, sail], tool_choice=choice).choices[0]
            (call,) = reply.message.tool_calls
            assert call.function.name in names and call.function.arguments == '{"berth": 7}'
            assert (reply.message.content, reply.finish_reason) == (None, "tool_calls")
    offered = [[tool["function"]["name"] for tool in chat["tools"]] for chat in relay.chats]
    assert offered[:3] == [[], ["moor", "sail"], ["sail"]]


@both_ways
@pytest.mark.parametrize("text", ["No.", '{"name": "moor", "argu', '{"name": "other"}', "[]"])
def test_a_required_call_that_is_not_made_is_an_error(server, relay, stream, text):
    relay.script = [said(text), DONE]
    with pytest.raises(openai.APIError, match="`tool_choice` requires"):
        list(server.ask(ABSENT, tools=[TOOL], tool_choice="required", stream=stream))


def test_reasoning_stays_out_of_the_content(server, relay):
    fields = {"model": "harbour-thinker", "max_tokens": 4, "reasoning_effort": "low"}
    message = server.ask(ABSENT, **fields).choices[0].message
    assert message.reasoning and message.content == "" and relay.chats[0]["think"] == "low"
    deltas = [chunk.choices[0].delta for chunk in server.ask(ABSENT, stream=True, **fields)]
    assert "".join(getattr(delta, "reasoning", "") for delta in deltas) == message.reasoning
    assert server.ask(ABSENT, reasoning_effort="high").choices[0].message.content == GREETING


def test_any_character_survives_the_stream(server, relay):
    text = "é\x85\u2028期\r\n\ndata: [DONE]\n\n🐦"
    relay.script = [said(text), DONE]
    chunks = server.ask(ABSENT, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text


def test_a_reply_that_ollama_cuts_off_for_repeating_ends_with_length(server):
    letters = {"type": "string", "pattern": "^~{80}$"}
    repeating = {"type": "json_schema", "json_schema": {"name": "it", "schema": letters}}
    reply = server.ask(ABSENT, response_format=repeating)
    assert 0 < reply.choices[0].message.content.count("~") < 80
    assert reply.choices[0].finish_reason == "length"


def test_models_are_listed_with_the_published_one_first_and_as_the_default(server):
    names = [model.id for model in server.client.models.list()]
    assert names[0] == MODEL and {"harbour-caller", "harbour-thinker"} <= set(names)
    reply = server.http.post("/v1/chat/completions", json={"messages": [user(ABSENT)]})
    assert reply.json()["model"] == MODEL
    assert server.ask(ABSENT, model=f"{MODEL.upper()}:latest").choices[0].finish_reason == "stop"


def test_one_model_is_described_as_in_the_list(server):
    first = server.client.models.list().data[0]
    assert server.client.models.retrieve(f"{MODEL.upper()}:latest") == first
    with pytest.raises(openai.NotFoundError, match="no model someone/absent"):
        server.client.models.retrieve("someone/absent")


def test_no_text_goes_to_a_cloud_model_even_under_a_name_that_was_local(server, relay):
    server.ask(ABSENT)
    relay.reset()
    relay.remote = True
    for name in ("big:20b-cloud", MODEL):
        with pytest.raises(openai.BadRequestError, match="is a cloud model"):
            server.ask(BUILDER, model=name)
    assert relay.chats == [] and list(server.client.models.list()) == []


@both_ways
def test_too_long_is_refused_and_never_cut(server, stream):
    earlier = [user("zq " * 3000), {"role": "assistant", "content": "Yes."}]
    with pytest.raises(openai.BadRequestError, match="4,096 tokens") as refused:
        server.ask(*earlier, BUILDER, stream=stream)
    assert refused.value.code == "context_length_exceeded"


@both_ways
def test_what_ollama_lacks_or_refuses_has_a_fitting_status(server, stream):
    with pytest.raises(openai.NotFoundError, match=r"no model absent.*ollama list"):
        server.ask(ABSENT, model="absent", stream=stream)
    with pytest.raises(openai.BadRequestError, match="does not support tools"):
        server.ask(ABSENT, model="harbour-thinker", tools=[TOOL], stream=stream)


@both_ways
def test_a_failure_in_mid_reply_is_an_error(server, relay, stream):
    relay.script = [said("Half"), {"error": "the runner stopped"}]
    with pytest.raises(openai.APIError, match="the runner stopped"):
        list(server.ask(ABSENT, stream=stream))


def test_the_server_outlives_its_ollama(server, relay):
    relay.down = True
    for request in (server.client.models.list, lambda: server.ask(ABSENT)):
        with pytest.raises(openai.InternalServerError, match=r"503.*did not answer.*Start it"):
            request()
    relay.down = False
    assert server.ask(ABSENT).choices[0].message.content == GREETING


def calling(arguments):
    call = {"id": "1", "function": {"name": "moor", "arguments": arguments}}
    return {"messages": [{"role": "assistant", "tool_calls": [call]}]}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": ["Hi"]}, "messages[0]"),
        ({"messages": [user(None)]}, "messages[0]"),
        ({"messages": [{"role": "cook", "content": ""}]}, "messages[0].role"),
        ({"messages": [user([{"type": "image_url", "image_url": {}}])]}, "messages[0].content"),
        (calling("{"), "messages[0].tool_calls[0].function.arguments"),
        (calling("[1]"), "messages[0].tool_calls[0].function.arguments"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": float("nan")}, "temperature"),
        ({"stop": [1]}, "stop[0]"),
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"tools": [{"type": "function"}]}, "tools[0].function"),
        ({"tool_choice": "always"}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tool_choice": TOOL}, "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
        ({"messages": [user("\ud800")]}, None),
        (b"", None),
        (b"[]", None),
        (b"\xff", None),
        pytest.param(b"[" * 100_000, None, id="nested"),
    ],
)
def test_bad_input_is_named(server, relay, fields, param):
    body = fields if isinstance(fields, bytes) else json.dumps({"messages": [user("Hi")]} | fields)
    reply = server.http.post("/v1/chat/completions", content=body)
    error = reply.json()["error"]
    assert (reply.status_code, error["type"]) == (400, "invalid_request_error")
    assert error["param"] == param and (param or "The body") in error["message"]
    assert relay.chats == []
