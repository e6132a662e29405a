"""Streams recorded from real providers, where they are at hand."""

import json
from pathlib import Path

import pytest

from surefoot.models.base import ModelError
from tests.models.wire import ask, scattered, streamed

STREAMS = Path(__file__).parents[3] / "shared" / "data" / "streams"
RECORDINGS = sorted(path for path in STREAMS.glob("*/*.sse") if path.with_suffix(".json").exists())
OWN_PROVIDER = {
    "anthropic": "anthropic:claude-haiku-4-5",
    "responses": "openai:gpt-6.2-sol",
    "openrouter": "openrouter:anthropic/claude-haiku-4.5",
    "deepseek": "deepseek:deepseek-v4-pro",
    "qwen": "alibaba:qwen-plus",
    "glm": "zai:glm-5.3",
    "ollama": "ollama:qwen3",
}


def cases():
    for path in RECORDINGS:
        chat = path.parent.name == "chat-completions"
        words = (path.stem if chat else path.parent.name).split("-")
        names = ["scripted"] * chat + [OWN_PROVIDER[word] for word in words if word in OWN_PROVIDER]
        yield from (pytest.param(path, name, id=f"{path.stem}-{name}") for name in names)


@pytest.mark.parametrize(("path", "name"), list(cases()))
async def test_a_recording_split_at_random_reads_as_expected(server, connect, path, name):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = connect(name, require_finish_reason=expected["finish"] is not None)
    for seed in range(2):
        turn = scattered(path.read_bytes(), seed)
        if expected["error"]:
            server.add(*[turn] * 6)
            with pytest.raises(ModelError) as caught:
                await ask(model)
            assert expected["error"]["message"][:40] in caught.value.phrase.values["detail"]
            continue
        server.add(turn)
        reply, events = await ask(model)
        assert reply.text == streamed(events) == expected["text"]
        if path.stem != "deepseek-reasoning-tool":  # raw reasoning over Responses is replayed, not shown
            assert reply.reasoning == streamed(events, "reasoning") == expected["reasoning"]
        assert reply.cut == (expected["finish"] in ("length", "max_tokens", "incomplete"))
        calls = [] if reply.cut else [(call["name"], call["arguments"]) for call in expected["tool_calls"]]
        assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == calls
        assert bool(reply.usage.input_tokens) == bool(expected["usage"])
