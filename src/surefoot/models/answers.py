"""Replies that are no answer: a call written as text, reasoning alone, or nothing."""

import json
import re
from dataclasses import replace

from surefoot.core.events import Emit, Notice, ReplyDropped
from surefoot.core.messages import Reply, Said, Usage
from surefoot.core.values import phrase
from surefoot.models.base import Model, ModelError, Request

RETRIES = 2
REMINDER = (
    "Your last reply was empty, or had a tool call written as text, and nothing was run. Make a real tool call, or"
    " answer in words. To quote a call, put it in a code block and explain it afterwards."
)

_THOUGHT = r"(?:think(?:ing)?|thought|reasoning|seed:think)"
# Reasoning whose start or end may be missing: a template can open it itself, and a model can stop inside it.
_REASONING = re.compile(
    rf"(?is)(?:.*[<\[◁]/{_THOUGHT}[>\]▷])?\s*+(?:[<\[◁]{_THOUGHT}[>\]▷](?! (?-i:is|tags?|and)\b).*"
    r"|<\|channel\|?>(?:analysis|thought)(?!.*(?:<\|channel\|>final|<channel\|>)).*)?"
)
_FILLER = re.compile(
    r"(?:(?:<\|im_start\|>|<\|start\|>)assistant|<[|｜][\w▁]{1,40}[|｜]>|</?s>|<(?:eos|pad|end_of_turn)>|[\s\u200b.…。])*+"
)
_CODE = re.compile(
    r"(?P<fence>`{3,}+|~{3,}+)[^\n`]*+\n(?P<body>(?s:.*?))(?:(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`++)[^\n]+?(?P=ticks)|\n\n(?:(?: {4}|\t).*+\n?)+"
)
# The marks of chat templates. Most count only in front of a call, so that a sentence can name them.
_MARKED = (
    r"<[｜|]\s?(?:DSML|tool.?calls?|python_tag|action_start|START_ACTION)[^\n>]{0,40}>(?=\s*+(?:[\[{<]|\w+[(:{.]|@tool))"
    r"|<(?:\w+:)?(?:start_)?(?:tool|function)[_-]?(?:calls?|use|code)>(?=\s*+(?:[\[{<`]|\w+\s*+[(:{<]|@tool|\Z))"
    r"|\[TOOL_(?:CALLS?|REQUEST)\](?=\s*+(?:[\[{]|\w+[\[{]|@tool))|[>}\]]\s*+</(?:\w+:)?tool_call>"
    r"|<(?:function|invoke|tool|tool_call|tool_use)(?:=| name=)[\"']?[\w.-]+[\"']?>(?=\s*+(?:[{<]|\Z))"
    r"|<｜DSML｜\w+ name=|\bto=(?:functions\.)?@tool|✿FUNCTION✿:"
)
# Without marks, only the name of one of our tools tells a call from other JSON, XML or code.
_NAMED = r"""["'](?:name|tool|tool_name|function|action|recipient_name)["']: ?["'](?:functions\.)?@tool["']"""
_ARGUMENTS = r"""["'](?:arguments|parameters|params|args|input|\w+_input|command|path)["']:"""
_PLAIN = (
    rf"{_NAMED},\s*+{_ARGUMENTS}|\}},\s*+{_NAMED}\s*+\}}"
    r"""|\b@tool(?:\(\s*+(?:\w+ ?=|\{)|:?\s*+\{\s*+")|<@tool(?:>\s*+[<{]| \w+=")|Action: @tool\s++Action Input:"""
)


async def answer(model: Model, request: Request, emit: Emit) -> Reply:
    """The model's reply, asked for again while it is no answer."""
    asked, spent = request, Usage()
    for attempt in range(RETRIES + 1):
        if attempt:
            emit(Notice(phrase=phrase("model.not_an_answer", model=model.name, attempt=attempt, attempts=RETRIES)))
            # The same request would mostly bring the same reply.
            asked = replace(request, messages=[*request.messages, Said(REMINDER)])
        reply = await model.respond(asked, emit)
        spent += reply.usage
        if reply.calls or reply.cut or is_answer(reply.text, request):
            return reply.model_copy(update={"usage": spent}) if attempt else reply
        emit(ReplyDropped())
    raise ModelError("model.no_answer" if _is_empty(reply.text) else "model.call_written_as_text", model=model.name)


def is_answer(text: str, request: Request) -> bool:
    return not (
        _is_empty(text) or (request.tools and (_holds_call(text.strip(), request) or _is_arguments(text, request)))
    )


def _is_empty(text: str) -> bool:
    reasoning = _REASONING.match(text)
    return _FILLER.fullmatch(text, reasoning.end() if reasoning else 0) is not None


def _is_arguments(text: str, request: Request) -> bool:
    """Whether the reply is a tool's arguments and nothing else, and nobody asked for JSON."""
    bare = re.sub(r"(?s)\A.*</think>|```(?:json)?|<\|\w+\|>", "", text)
    try:
        given = json.loads(bare)
    except (ValueError, RecursionError):
        return False
    if not (given and isinstance(given, dict)):
        return False
    asked = "\n".join([request.system, *(each.text for each in request.messages if isinstance(each, Said))])
    if re.search(r"(?ai)(?<![\w./])json\b", asked) or all(f'"{name}"' in asked for name in given):
        return False
    schemas = (tool.parameters for tool in request.tools)
    return any(set(each.get("required", ())) <= set(given) <= set(each.get("properties", ())) for each in schemas)


def _holds_call(text: str, request: Request) -> bool:
    tool = rf"(?:{'|'.join(re.escape(tool.name) for tool in request.tools)})\b"
    marked, plain = (re.compile(pattern.replace("@tool", tool)) for pattern in (_MARKED, _PLAIN))
    prose = _CODE.sub("`", text)
    if marked.search(prose) or plain.search(prose):
        return True
    # Code is a quotation, except where a reply ends on a fenced call and so plainly waits for its result.
    last = next((code["body"] for code in _CODE.finditer(text) if code.end() == len(text)), None) or ""
    if marked.search(last):
        return prose == "`" and re.search(tool, last) is not None
    return plain.search(last) is not None
