"""How the embedded model writes: a grammar for each reply, and the way between its text and calls.

A small model writes shell far better than shell inside JSON, and each token costs it time. So the
common calls have a short form, and any other is the tool's name followed by its arguments as JSON.
"""

import json
import re
from typing import Any

from surefoot.core.messages import Call, Reply, ToolSpec, Turn, Usage
from surefoot.core.text import valid_text
from surefoot.models.base import Request
from surefoot.models.calls import new_call

COMMAND, PROPOSAL, CHECKLIST = "propose_command", "propose_plan", "plan"
UNOFFERED = "finish_step"
"""A small model makes one call a reply, so this would save it nothing."""
ANSWER = "Answer:"
LIST_END = "End."
MOST_STEPS = 5

# Every part is bounded, or a model that starts to repeat itself writes until it runs out of tokens.
# A check starts with a program that only looks: left free, the model repeats the change in it.
# A step that only looks has no check, since the model would make one up.
_TERMS = r"""
TITLE: /[^\s$`][^\n$`]{2,69}/
LINE: /[^\s#`][^\n]{0,199}/ & ~/(su |.*sudo).*/
LOOK: /(ls|cat|head|tail|df|du|ps)( [^\n;&|>]{0,80})?/
CHANGE: LINE & ~LOOK
CHECK: /(! )?(test -[a-zA-Z] |test ! -[a-z] |test "\$\(|grep -q|cmp |curl -fs|nginx -t)[^\n;&>]{1,120}/
PARAGRAPH: /\S[^\n]{0,499}/
END: "\n"
TEXT: /\S(?s:.*)/
"""
# Free whitespace lets a model write blanks for ever. These separators are json.dumps's, so a reply
# read back from history matches the tokens in the prefix cache.
_JSON_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
_STEP = re.compile(r"^(?:\d\.|task_id \d:) (.+)(?:\n\$ (.+))?(?:\nCheck: (.+))?", re.MULTILINE)


def grammar(request: Request) -> str:
    """In llguidance's Lark syntax. It allows only what the engine would accept now."""
    usable = [] if _is_repeating(request) else [tool for tool in request.tools if tool.name in request.usable]
    names = {tool.name for tool in usable}
    proposal = _listing("Plan:", r'"\n{number}. " TITLE "\n$ " (LOOK | CHANGE "\nCheck: " CHECK)', fewest=3)
    checklist = _listing("Checklist:", r'"\ntask_id {index}: " TITLE "\nCheck: " CHECK', fewest=1)
    if wanted := next((tool for tool in request.tools if tool.name == request.wanted), None):
        return f"start: {proposal if wanted.name == PROPOSAL else _json_form(wanted)}{_TERMS}"
    forms = [f'"{ANSWER} " {"PARAGRAPH END?" if request.tools else "TEXT"}']
    short = {COMMAND: '"$ " LINE END?', PROPOSAL: proposal, CHECKLIST: f'{checklist} | "Done: task_id " /[0-9]/'}
    forms += [form for name, form in short.items() if name in names]
    forms += [_json_form(tool) for tool in usable if tool.name not in (COMMAND, PROPOSAL, UNOFFERED)]
    return "start: " + "\n  | ".join(forms) + _TERMS


def answer_so_far(written: str) -> str:
    return written.removeprefix(ANSWER).lstrip() if written.startswith(ANSWER) else ""


def read(written: str, usage: Usage, *, cut: bool) -> Reply:
    """`written` follows the grammar, to its end unless it was `cut`."""
    written = valid_text(written)
    if cut or written.startswith(ANSWER):
        return Reply(text=answer_so_far(written).rstrip(), usage=usage, cut=cut)
    return Reply(calls=(call(*_parsed(written)),), usage=usage)


def call(name: str, arguments: dict[str, Any]) -> Call:
    return new_call(name, valid_text(json.dumps(arguments, ensure_ascii=False)))


def write(made: Call) -> str:
    """The reverse of `read`. A call that the short forms would not give back exactly keeps its JSON."""
    try:
        arguments = json.loads(made.arguments)
        short = _short_form(made.name, arguments)
        if _parsed(short) == (made.name, arguments):
            return short
    except (ValueError, LookupError, TypeError):
        pass
    return f"{made.name} {made.arguments}"


def _parsed(written: str) -> tuple[str, dict[str, Any]]:
    head, rest = re.split(r"[ \n]", written.rstrip("\n"), maxsplit=1)
    steps = _STEP.findall(rest)
    match head:
        case "$":
            return COMMAND, {"command": rest}
        case "Plan:":
            return PROPOSAL, {"steps": [{"title": t, "actions": [{"run": run}], "check": c} for t, run, c in steps]}
        case "Checklist:":
            return CHECKLIST, {"action": "create", "steps": [{"title": t, "check": c} for t, _, c in steps]}
        case "Done:":
            return CHECKLIST, {"action": "update", "task_id": int(rest.split()[-1]), "status": "done"}
    return head, json.loads(rest)


def _short_form(name: str, arguments: dict[str, Any]) -> str:
    if name == COMMAND:
        return f"$ {arguments['command']}"
    if "task_id" in arguments:
        return f"Done: task_id {arguments['task_id']}"
    lines = ["Plan:" if name == PROPOSAL else "Checklist:"]
    for index, step in enumerate(arguments["steps"]):
        if name == PROPOSAL:
            lines += [f"{index + 1}. {step['title']}", f"$ {step['actions'][0]['run']}"]
        else:
            lines.append(f"task_id {index}: {step['title']}")
        if step["check"]:
            lines.append(f"Check: {step['check']}")
    return "\n".join([*lines, LIST_END])


def _listing(heading: str, step: str, *, fewest: int) -> str:
    rest = ""
    for index in reversed(range(MOST_STEPS)):
        rest = rf"{step.format(index=index, number=index + 1)} {rest}"
        rest = rest if index < fewest else f"({rest})?"
    # Without a last line to write, the model's next line break could only lead to one more invented step.
    return rf'"{heading}" {rest} "\n{LIST_END}"'


def _json_form(tool: ToolSpec) -> str:
    schema = _closed({"type": "object"} | tool.parameters) | {"x-guidance": _JSON_OPTIONS}
    return f"{json.dumps(tool.name + ' ')} %json {json.dumps(schema)}"


def _closed(shape: Any) -> Any:
    """The schema with no room for invented fields, nor for the file tools' `sudo`."""
    if isinstance(shape, list):
        return [_closed(each) for each in shape]
    if not isinstance(shape, dict):
        return shape
    closed = {key: _closed(value) for key, value in shape.items()}
    if shape.get("type") != "object":
        return closed
    if "sudo" not in shape.get("required", ()):
        closed.get("properties", {}).pop("sudo", None)
    return {"additionalProperties": False} | closed


def _is_repeating(request: Request) -> bool:
    """Its last call, and the result, were ones it had seen before. Left alone it would go on to the round limit."""
    if not (request.messages and isinstance(request.messages[-1], Turn)):
        return False
    *earlier, last = (
        [(each.name, each.arguments, turn.results.get(each.id)) for each in turn.reply.calls]
        for turn in request.messages
        if isinstance(turn, Turn)
    )
    return last in earlier[-3:]
