"""Requests, and synthetic streams in each provider's format."""

import json
import random
from itertools import pairwise

from surefoot.core.messages import Said, ToolSpec
from surefoot.models.base import Request
from tests.support.model_server import Raw

KEY = "sk-test-4f9a1c77d2e0b8"
READ = ToolSpec(
    name="read_file",
    description="Read a file.",
    parameters={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
ARGUMENTS = '{"path": "/etc/主机"}'
DONE = "[DONE]"


def request(*messages, **fields):
    defaults = {
        "system": "Be careful.",
        "tools": [READ],
        "usable": frozenset({"read_file"}),
        "cache_key": "s1",
    }
    return Request(messages=messages or [Said("hello")], **defaults | fields)


async def ask(model, *messages):
    """The reply, and the events on the way."""
    events = []
    return await model.respond(request(*messages), events.append), events


def streamed(events, kind="text"):
    """What is left on screen."""
    text = ""
    for event in events:
        text = "" if event.type == "reply_dropped" else text + (event.text if event.type == kind else "")
    return text


def scattered(data, seed=0, then="end"):
    cuts = random.Random(seed).sample(range(len(data)), min(len(data), 40))
    return Raw(tuple(data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])), then)


def encode(*frames):
    def event(frame):
        name = f"event: {frame['type']}\n" if isinstance(frame, dict) and "type" in frame else ""
        return f"{name}data: {frame if isinstance(frame, str) else json.dumps(frame, ensure_ascii=False)}\n\n"

    return "".join(map(event, frames)).encode()


def sse(*frames, then="end"):
    return scattered(encode(*frames), then=then)


def chunk(finish=None, usage=None, **delta):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {
        "id": "r",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": choices,
        "usage": usage,
    }


def piece(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"type": "function", "function": {"name": name, "arguments": arguments}, **fields}])


# Each of these reasons, says "Looking." and calls read_file, with 1,000 of 1,200 input tokens cached.


def chat_frames(model="m"):
    usage = {
        "prompt_tokens": 1200,
        "completion_tokens": 30,
        "total_tokens": 1230,
        "prompt_tokens_details": {"cached_tokens": 1000},
    }
    frames = [
        chunk(role="assistant", reasoning_content="OPAQUE thought"),
        chunk(content="Looking."),
        piece("read_file", "", index=0, id="call_1"),
        piece(None, ARGUMENTS, index=0),
        chunk("tool_calls", usage),
    ]
    return [frame | {"model": model} for frame in frames]


def openrouter_frames(model):
    detail = {
        "type": "reasoning.text",
        "text": "thought",
        "signature": "OPAQUE",
        "format": "anthropic-claude-v1",
    }
    frames = [chunk(reasoning="thought", reasoning_details=[detail | {"index": 0}]), *chat_frames(model)[1:]]
    frames[-1]["usage"]["cost"] = 0.0125
    return [frame | {"provider": "Anthropic"} for frame in frames]


def anthropic_frames(model):
    usage = {"input_tokens": 200, "cache_read_input_tokens": 1000, "output_tokens": 1}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": usage,
    }
    frames = [{"type": "message_start", "message": message}]
    blocks = [
        (
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "thought"},
            {"type": "signature_delta", "signature": "OPAQUE"},
        ),
        ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Looking."}),
        (
            {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {}},
            {"type": "input_json_delta", "partial_json": ARGUMENTS},
        ),
    ]
    for index, (block, *deltas) in enumerate(blocks):
        frames.append({"type": "content_block_start", "index": index, "content_block": block})
        frames += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        frames.append({"type": "content_block_stop", "index": index})
    return [
        *frames,
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 30}},
    ]


def responses_frames(model):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "output": []}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "OPAQUE"}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [], "status": "in_progress"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read_file", "arguments": ""}
    usage = {
        "input_tokens": 1200,
        "output_tokens": 30,
        "total_tokens": 1230,
        "input_tokens_details": {"cached_tokens": 1000},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return [
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": reasoning},
        {"type": "response.output_item.done", "output_index": 0, "item": reasoning},
        {"type": "response.output_item.added", "output_index": 1, "item": message},
        {"type": "response.output_text.delta", "item_id": "msg_1", "content_index": 0, "delta": "Looking."},
        {"type": "response.output_item.added", "output_index": 2, "item": call},
        {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": ARGUMENTS},
        {"type": "response.output_item.done", "output_index": 2, "item": call | {"arguments": ARGUMENTS}},
        {"type": "response.completed", "response": response | {"status": "completed", "usage": usage}},
    ]


def gemini_frames(model):
    def frame(part, **fields):
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, **fields}],
            "modelVersion": model,
        }

    call = {
        "functionCall": {"name": "read_file", "args": json.loads(ARGUMENTS)},
        "thoughtSignature": "OPAQUEAA",
    }
    usage = {"promptTokenCount": 1200, "cachedContentTokenCount": 1000, "candidatesTokenCount": 30}
    return [
        frame({"text": "Looking."}),
        frame(call),
        frame({"text": ""}, finishReason="STOP") | {"usageMetadata": usage},
    ]


FORMATS = {
    "scripted": chat_frames,
    "openai:gpt-6.2-sol": responses_frames,
    "anthropic:claude-sonnet-5-6": anthropic_frames,
    "google:gemini-3.8-flash": gemini_frames,
    "deepseek:deepseek-v4-pro": chat_frames,
    "alibaba:qwen-plus": chat_frames,
    "moonshotai:kimi-k3": chat_frames,
    "zai:glm-5.3": chat_frames,
    "openrouter:anthropic/claude-sonnet-5.6": openrouter_frames,
    "ollama:qwen3:8b": chat_frames,
}
ONE_PER_FORMAT = list(FORMATS)[:4]


def frames_for(name):
    return FORMATS[name](name.partition(":")[2] or name)
