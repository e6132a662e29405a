"""Replies that are no answer, and refusals that size could explain."""

import pytest

from surefoot.core import events as ev
from surefoot.core.messages import Said
from surefoot.models.answers import REMINDER, answer, is_answer
from tests.models.wire import request, streamed
from tests.support.harness import run
from tests.support.script import call, fail, say

JSON = '{"name": "read_file", "arguments": {"path": "/a"}}'
NO_ANSWERS = [
    "",
    " \n\u200b",
    "The user wants the file, so I read it.</think>\n",
    f"<tool_call>{JSON}</tool_call>",
    f"I will look at `/a` first. <tool_call>\n{JSON}",
    f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>",
    f"```sh\nls\n```\nThat was one way. <tool_call>{JSON}",
    "Looking now.\n<tool_call>",
    "<function=read_file>\n<parameter=path>\n/a\n</parameter>\n</function>\n</tool_call>",
    'Let me see. <function=shell>{"command": "ls"}</function>',
    "<tool_call>read_file\n<arg_key>path</arg_key><arg_value>/a</arg_value>",
    '<minimax:tool_call>\n<invoke name="read_file">',
    '<invoke name="read_file">\n<parameter name="path">/a</parameter>',
    '好的。<｜DSML｜function_calls>\n<｜DSML｜invoke name="read_file">',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0",
    f"<|python_tag|>{JSON}",
    '<|tool_call>call:read_file{path:"/a"}',
    '[TOOL_CALLS]read_file[ARGS]{"path": "/a"}',
    f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
    '<|channel|>commentary to=functions.read_file <|message|>{"path": "/a"}',
    JSON,
    '{"parameters": {"path": "/a"}, "name": "read_file"}',
    f"I will read it.\n```json\n{JSON}\n```",
    f"```xml\n<tool_call>{JSON}</tool_call>\n```",
    '```tool_code\nprint(default_api.read_file(path="/a"))\n```',
    '[read_file(path="/a")]',
    'read_file {"path": "/a"}',
    "<read_file>\n<path>/a</path>\n</read_file>",
    *("<think>I should run ls", "[THINK]run ls[/THINK]", "\n<thinking>\nls", "◁think▷ls◁/think▷", "[THINK]ls"),
    *("<think>a</think><think>b", "<think>ls</think>\n<|im_end|>", "<|channel|>analysis<|message|>Run ls."),
    *("<|im_end|>", "<｜end▁of▁sentence｜>", "</s>", "<|im_start|>assistant\n", "...", "……"),
    *('{"path":"/a"}', '```json\n{"path": "/a"}\n```', '<think>Read.</think>{"path": "/a"}<|im_end|>'),
    "Thought: look first\nAction: read_file\nAction Input: /a",
]
ANSWERS = [
    *("✅", "0", "/", "No.", "是", "[]", "{}", "Well...", "[THINK]Hm.[/THINK]Yes", "It ends on <|im_end|>"),
    *("<think> is the tag that opens it.", "Qwen opens with <think>", '{"path": "/a", "bytes": 3}'),
    "Thinking it over.</think>The disk is full.",
    f"The template has:\n```\n<tool_call>{JSON}</tool_call>\n```",
    f"As x < y, it sends:\n~~~xml\n<tool_call>{JSON}\n~~~\nThat is the fault.",
    f"The log shows:\n\n    <tool_call>{JSON}</tool_call>\n\nSo the parser is off.",
    f"````\n```\n<function=read_file>\n```\n<tool_call>{JSON}\n````\nThat is the file.",
    "```\n<tool_call>{{ tool.name }}</tool_call>\n```",
    f"A call looks like this:\n```json\n{JSON}\n```\nThe server parses it.",
    'Qwen writes `<function=read_file>` and `` <tool_call>{"a": `b`} ``, then `</think>`',
    "vLLM leaves <tool_call> tags and [TOOL_CALLS] in the text unless a parser is set.",
    "I used read_file (twice) and found nothing.",
    '{"name": "nginx", "args": ["-t"]}',
]


@pytest.mark.parametrize("text", NO_ANSWERS + ANSWERS)
def test_an_answer_is_told_from_a_call_or_nothing(text):
    assert is_answer(text, request()) == (text in ANSWERS)


@pytest.mark.parametrize(
    ("words", "wanted"),
    [("Answer in JSON", True), ("用json回答", True), ('Reply as {"path": …}', True), ("Look at app.json", False)],
)
def test_json_like_a_tools_arguments_is_an_answer_if_it_was_asked_for(words, wanted):
    assert is_answer('{"path": "/a"}', request(Said(words))) == wanted


@pytest.mark.parametrize("mode", ["guided", "checklist"])
async def test_a_commands_bare_arguments_are_asked_for_again(bench, mode):
    assert (await bench.start('{"command":"ls"}', "Hello.", mode=mode).send()).result.text == "Hello."


async def test_the_model_is_reminded_and_only_its_answer_stays(server, connect):
    server.add(f"<tool_call>{JSON}", "<think>Hm.</think>", call("read_file", path="/a"))
    events = []
    reply = await answer(connect(), request(), events.append)
    assert (len(reply.calls), reply.usage.requests, streamed(events)) == (1, 3, "")
    assert [REMINDER in str(body) for body in server.requests] == [False, True, True]


@pytest.mark.parametrize("mode", ["guided", "checklist"])
@pytest.mark.parametrize("turn", [say("", reasoning="Hm."), "Sure. <function=read_file>"])
async def test_a_run_without_an_answer_fails(bench, mode, turn):
    trace = await bench.start(turn, turn, turn, "Hello.", mode=mode).send()
    assert (trace.exit_code, trace.of(ev.Replied)) == (1, [])
    assert (await bench.send("Again")).result.text == "Hello."


async def test_a_large_request_that_is_rejected_in_unknown_words_is_compacted(bench):
    bench.start(run("seq 3000"), fail(400, "E4012"), "It counted.", "Done.")
    trace = await bench.send()
    assert (trace.exit_code, trace.of(ev.Compacted)[0].summary) == (0, "It counted.")


@pytest.mark.parametrize(("command", "rejections"), [("true", 1), ("seq 3000", 2)])
async def test_a_rejection_for_another_reason_leaves_the_history_whole(bench, command, rejections):
    trace = await bench.start(run(command), *[fail(400, "E4012")] * rejections, "Never asked.").send()
    assert (trace.exit_code, trace.of(ev.Compacted), bench.model.remaining) == (1, [], 1)


async def test_a_window_far_smaller_than_assumed_is_met_by_one_compaction(bench):
    def model(asked):
        if len(str(asked.messages)) > 20_000:
            return fail(400, "longer than the maximum model length")
        if not asked.usable:
            return "It counted."
        return (
            "Done." if "It counted." in str(asked.messages) else say("word " * 700, run(f"echo {len(asked.messages)}"))
        )

    bench.start().model._default = model
    assert (await bench.send()).result.text == "Done."
