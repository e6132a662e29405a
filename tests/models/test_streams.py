"""Synthetic streams with the quirks and breaks of real servers."""

import asyncio
import json

import pytest

from surefoot.models.base import ModelError
from surefoot.models.remote import client
from tests.models.wire import (
    DONE,
    ONE_PER_FORMAT,
    ask,
    chunk,
    encode,
    frames_for,
    piece,
    request,
    scattered,
    sse,
    streamed,
)
from tests.support.model_server import Raw
from tests.support.script import hang, say

A, B = '{"path": "/a"}', '{"path": "/b"}'
TWO_CALLS = {
    "no index": [piece("f", A[:5], id="1"), piece(None, A[5:]), piece("g", B, id="2")],
    "no index, interleaved": [piece("f", A[:5], id="1"), piece("g", B, id="2"), piece(None, A[5:], id="1")],
    "every index 0": [piece("f", A, index=0, id="1"), piece("g", B, index=0, id="2")],
    "no id and one index": [piece("f", A, index=0, id=""), piece("g", B, index=0, id="")],
    "first index 1": [piece("f", A, index=1, id="1"), piece("g", B, index=2, id="2")],
    "one id": [piece("f", A, index=0, id="1"), piece("g", B, index=1, id="1")],
    "repeated name": [
        piece("f", "", index=0, id="1"),
        piece("f", A, index=0, id="1"),
        piece("g", B, index=1, id="2"),
    ],
    "empty id and name": [
        piece("f", "", index=0, id="1"),
        piece("", A, index=0, id=""),
        piece("g", B, index=1, id="2"),
    ],
    "interleaved": [piece("f", "", index=0, id="1"), piece("g", B, index=1, id="2"), piece(None, A, index=0)],
    "object arguments": [
        piece("f", json.loads(A), index=0, id="1"),
        piece("g", json.loads(B), index=1, id="2"),
    ],
}


@pytest.mark.parametrize("finish", ["tool_calls", "stop"])
@pytest.mark.parametrize("quirk", TWO_CALLS)
async def test_calls_are_told_apart(server, connect, quirk, finish):
    server.add(sse({"choices": []}, *TWO_CALLS[quirk], chunk(finish), DONE))
    reply, _ = await ask(connect())
    assert [(each.name, each.arguments) for each in reply.calls] == [("f", A), ("g", B)]
    assert reply.calls[0].id != reply.calls[1].id


@pytest.mark.parametrize(
    "reframe",
    [
        lambda data: data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\ndata: ", b"\n: ping\n\ndata:"),
        lambda data: data.removesuffix(b"\n\ndata: [DONE]\n\n"),
    ],
    ids=["plain", "CRLF", "comments", "no DONE"],
)
async def test_text_survives_any_framing(server, connect, reframe):
    words = ["<th", "ink>想", "一想</thi", "nk>", "磁盘\u2028", "已满 🙂", " data: [DONE]"]
    data = reframe(encode(*(chunk(content=word) for word in words), chunk("stop"), DONE))
    model = connect()
    for turn in (Raw((data,)), scattered(data)):
        server.add(turn)
        reply, events = await ask(model)
        assert reply.text == streamed(events) == "磁盘\u2028已满 🙂 data: [DONE]"
        assert reply.reasoning == streamed(events, "reasoning") == "想一想"


@pytest.mark.parametrize(("finish", "cut"), [("length", True), ("MAX_TOKENS", True), ("abort", True), ("eos", False)])
async def test_a_cut_reply_has_no_calls(server, connect, finish, cut):
    server.add(
        sse(
            chunk(content="Well"),
            piece("f", A, index=0, id="1"),
            piece("g", "", index=1, id="2"),
            chunk(finish),
            DONE,
        )
    )
    reply, _ = await ask(connect())
    assert (reply.text, reply.cut) == ("Well", cut)
    assert [each.arguments for each in reply.calls] == ([] if cut else [A, "{}"])


@pytest.mark.parametrize("then", ["end", "drop"])
@pytest.mark.parametrize("name", ONE_PER_FORMAT)
async def test_a_stream_that_stops_early_is_asked_for_again(server, connect, name, then):
    frames, model = frames_for(name), connect(name)
    whole = encode(*frames)
    ends = [len(encode(*frames[:count])) for count in range(len(frames))]
    for end in (*ends, ends[-1] - 20, ends[-1] + 20):
        server.add(Raw((whole[:end],), then), Raw((whole,)))
        reply, events = await ask(model)
        assert server.remaining == 0, end
        assert reply.text == streamed(events) == "Looking."
        assert len(reply.calls) == 1


@pytest.mark.parametrize(
    ("ending", "settings", "code"),
    [
        ([], {}, "stream_dropped"),
        ([], {"require_finish_reason": False}, "stream_dropped"),
        ([DONE], {}, "no_finish_reason"),
        (["{not json"], {}, "unreadable"),
        (["[1]"], {}, "unreadable"),
        ([chunk("content_filter"), DONE], {}, "refused"),
        ([chunk("tool_calls"), {"error": {"message": "upstream died"}}], {}, "server_error"),
        ([{"error": "upstream died"}, DONE], {}, "server_error"),
        ([{"error": {"message": "no", "code": "insufficient_quota"}}], {}, "billing"),
    ],
)
async def test_a_broken_stream_yields_no_calls(server, connect, ending, settings, code):
    server.add(*[sse(chunk(content="Now"), piece("f", A, index=0, id="1"), *ending)] * 6)
    events = []
    with pytest.raises(ModelError) as caught:
        await connect(**settings).respond(request(), events.append)
    assert caught.value.phrase.code == f"model.{code}"
    assert streamed(events) == ""


async def test_done_alone_ends_a_reply_where_the_settings_allow(server, connect):
    server.add(sse(piece("f", A, index=0, id="1"), DONE, then="hang"))
    reply, _ = await ask(connect(require_finish_reason=False))
    assert [each.arguments for each in reply.calls] == [A]


async def test_an_overload_inside_an_anthropic_stream_is_retried(server, connect):
    name = "anthropic:claude-sonnet-5-6"
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.add(sse(*frames_for(name)[:-1], overload), sse(*frames_for(name)))
    reply, events = await ask(connect(name))
    assert reply.text == streamed(events) == "Looking."
    assert [event.phrase.values["detail"] for event in events if event.type == "notice"] == ["Overloaded"]


async def test_a_web_page_is_no_reply(server, connect):
    server.add(Raw((b"<html>Welcome</html>",), content_type="text/html"))
    with pytest.raises(ModelError, match="not a stream"):
        await ask(connect())


async def test_silence_is_an_error_that_keep_alives_do_not_hide(server, connect, monkeypatch):
    def pings():
        yield encode(chunk(content="Hm"))
        while not server.closing.wait(0.01):
            yield b": ping\n\n"

    monkeypatch.setattr(client, "SILENCE", 0.2)
    server.add(Raw(pings()))
    with pytest.raises(ModelError, match="silent"):
        await ask(connect())


async def test_cancelling_one_reply_leaves_the_others(server, connect):
    model, started = connect(), asyncio.Event()
    server.add(hang("Thinking"), *[say("fine", reasoning="hm")] * 5)
    stuck = asyncio.create_task(model.respond(request(), lambda _: started.set()))
    await started.wait()
    others = asyncio.gather(*(ask(model) for _ in range(5)))
    stuck.cancel()
    with pytest.raises(asyncio.CancelledError):
        await stuck
    assert [reply.text for reply, _ in await others] == ["fine"] * 5


async def test_requests_share_one_connection(server, connect):
    model = connect()
    server.add("one", "two")
    await ask(model)
    first = set(server.connections)
    await ask(model)
    assert len(first) == 1 and server.connections == first


async def test_a_listeners_own_error_is_not_blamed_on_the_provider(server, connect):
    def broken(_):
        raise BrokenPipeError

    server.add("hi")
    with pytest.raises(BrokenPipeError):
        await connect().respond(request(), broken)
