"""What each provider is sent."""

import json
import re
from itertools import pairwise

import pytest

from surefoot.core.messages import Attachment, Call, Reply, Said, Turn
from tests.models.wire import ARGUMENTS, FORMATS, KEY, ONE_PER_FORMAT, ask, frames_for, request, sse, streamed
from tests.support.script import call, fail

IMAGE = Attachment(name="graph.png", media_type="image/png", content="iVBORw0KGgo=")


def answered(reply):
    return Turn(reply, {each.id: "web-1" for each in reply.calls})


def history(body):
    return body.get("messages") or body.get("input") or body["contents"]


def unmarked(value):
    """Without cache breakpoints, which move forward and are no part of what is cached."""
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    if isinstance(value, list):
        items = [unmarked(each) for each in value]
        only_text = len(items) == 1 and isinstance(items[0], dict) and items[0].keys() == {"type", "text"}
        return items[0]["text"] if only_text else items
    return value


@pytest.mark.parametrize("name", FORMATS)
async def test_each_request_extends_the_last_even_after_a_reload(server, connect, name):
    model, messages = connect(name), [Said("look")]
    server.add(*[sse(*frames_for(name))] * 4)
    for _ in range(2):
        reply, events = await ask(model, *messages)
        messages += [answered(reply), Said("go on")]
    assert reply.text == streamed(events) == "Looking."
    assert [(each.name, each.arguments) for each in reply.calls] == [("read_file", ARGUMENTS)]
    assert re.fullmatch("[a-z0-9]+", reply.calls[0].id)
    assert (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens) == (
        1200,
        1000,
        30,
    )
    assert "Looking." not in reply.replay

    await ask(model, *messages)
    reloaded = [
        Said(each.text) if isinstance(each, Said) else answered(Reply.model_validate_json(each.reply.model_dump_json()))
        for each in messages
    ]
    await ask(connect(name), *reloaded)
    assert server.bodies[3] == server.bodies[2]
    assert server.bodies[2].count(b"OPAQUE") == 2
    assert b"Be careful." in server.bodies[0]
    assert KEY in str(server.headers[0])
    assert server.paths[0].count("/v1") == 1
    bodies = unmarked(server.requests) if name.startswith("openrouter") else server.requests
    for earlier, later in pairwise(bodies[:3]):
        assert json.dumps(history(later)).startswith(json.dumps(history(earlier))[:-1] + ", ")
        assert [key for key in later if later[key] != earlier[key]] in (["messages"], ["input"], ["contents"])


@pytest.mark.parametrize("name", ONE_PER_FORMAT)
async def test_opaque_fields_go_back_only_to_their_origin(server, connect, name):
    server.add(sse(*frames_for(name)))
    reply, _ = await ask(connect(name))
    for other in [*(each for each in ONE_PER_FORMAT if each != name), name + "-mini"]:
        server.add(sse(*frames_for(other.removesuffix("-mini"))))
        await ask(connect(other), Said("look"), answered(reply))
        assert b"OPAQUE" not in server.bodies[-1]
        assert b"Looking." in server.bodies[-1] and b"web-1" in server.bodies[-1]


@pytest.mark.parametrize(
    ("name", "marker"),
    [
        ("anthropic:claude-sonnet-5-6", b'"cache_control"'),
        ("openrouter:anthropic/claude-sonnet-5.6", b'"cache_control"'),
        ("openai:gpt-6.2-sol", b'"prompt_cache_key":"s1"'),
        ("openai:gpt-6.2-sol", b'"store":false'),
    ],
)
async def test_caching_is_on_and_the_cost_is_known(server, connect, name, marker):
    server.add(sse(*frames_for(name)))
    reply, _ = await ask(connect(name))
    assert marker in server.bodies[0]
    assert 0 < reply.usage.cost < 0.02


async def test_a_private_server_has_no_price_whatever_its_model_is_called(server, connect):
    server.add("hi")
    assert (await ask(connect("gpt-4o")))[0].usage.cost is None


def empty_texts(value):
    if isinstance(value, list):
        return sum(map(empty_texts, value))
    if not isinstance(value, dict):
        return 0
    blank = [
        key for key in ("text", "content", "output", "parts") if key in value and not str(value[key]).strip(" \n[]")
    ]
    return len(blank) + empty_texts(list(value.values()))


@pytest.mark.parametrize("name", ONE_PER_FORMAT)
async def test_an_untidy_history_makes_a_valid_request(server, connect, name):
    calls = (
        Call(id="c1", name="read file", arguments='{"path": '),
        Call(id="c2", name="read_file", arguments=""),
    )
    server.add(sse(*frames_for(name)))
    await ask(
        connect(name),
        Said("first"),
        Said(""),
        Turn(Reply()),
        Said("half a pair \ud83d"),
        Turn(Reply(reasoning="only thought", cut=True)),
        Said("", images=(IMAGE,)),
        Turn(Reply(text="\n", calls=calls), {"c1": ""}),
        Said("last"),
    )
    sent = history(server.requests[0])
    text = json.dumps(sent)
    assert empty_texts(sent) == 0
    assert IMAGE.content in text and "read file" not in text and "only thought" not in text
    assert text.count('"c1"') == text.count('"c2"') == 2
    for arguments in re.findall(r'"arguments": ("(?:[^"\\]|\\.)*")', text):
        assert isinstance(json.loads(json.loads(arguments)), dict)


async def test_a_recurring_call_id_is_replaced(server, connect):
    model, messages = connect(), [Said("look")]
    for _ in range(3):
        server.add(sse(*frames_for("scripted")))
        messages.append(answered((await ask(model, *messages))[0]))
    ids = [message["tool_call_id"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
    assert ids == ["call_1", messages[2].reply.calls[0].id]


async def test_a_result_added_to_the_last_turn_is_sent(server, connect):
    model = connect()
    server.add(call("read_file", path="/a"), "ok", "ok")
    turn = Turn((await ask(model))[0])
    await ask(model, Said("look"), turn)
    turn.results[turn.reply.calls[0].id] = "late"
    await ask(model, Said("look"), turn)
    assert server.requests[-1]["messages"][-1]["content"] == "late"


async def test_an_edited_reply_is_sent_as_edited(server, connect):
    model = connect()
    server.add(sse(*frames_for("scripted")), "ok")
    reply, _ = await ask(model)
    await ask(model, Said("look"), answered(reply.model_copy(update={"text": "Looking at [hidden]."})))
    assert server.requests[-1]["messages"][2]["content"] == "Looking at [hidden]."


async def test_no_tools_means_no_tools_field(server, connect):
    server.add("hi")
    await connect().respond(request(tools=[], usable=frozenset()), lambda _: None)
    assert not {"tools", "tool_choice", "temperature"} & server.requests[0].keys()


async def test_a_refused_image_does_not_end_the_session(server, connect):
    model, said = connect(), Said("what is this?", images=(IMAGE,))
    server.add(fail(400, "unknown variant `image_url`, expected `text`"), "I cannot see it.", "ok")
    reply, events = await ask(model, said)
    await ask(model, said, Turn(reply), Said("never mind"))
    assert events[0].phrase.code == "model.images_refused"
    assert [b"image_url" in body for body in server.bodies] == [True, False, False]
    assert b"graph.png" in server.bodies[-1]


async def test_refused_reasoning_is_left_out(server, connect):
    name = "openai:gpt-6.2-sol"
    model, stream = connect(name), sse(*frames_for(name))
    server.add(stream, fail(400, "The encrypted content could not be verified.", "invalid_encrypted_content"), stream)
    reply, _ = await ask(model)
    await ask(model, Said("look"), answered(reply))
    assert [b"OPAQUE" in body for body in server.bodies] == [False, True, False]
