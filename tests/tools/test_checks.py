"""Checks that share one exchange give what they would give alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.policy.secrets.redaction import Redactor
from surefoot.tools.checks import _SplitOutput, probe


async def probe_chain(context, checks):
    return list((await probe(context, dict(enumerate(checks)))).values())


@pytest.fixture
def toolbox(bench):
    (bench.work / "sub").mkdir()
    (bench.work / "app.conf").write_text("password=Zq81xK-hunter2\n")
    (bench.work / ".env").write_text("A=1\n")
    return bench.start(permission="full", deny=["uptime"]).session.engine.toolbox


@pytest.mark.parametrize(
    "check",
    [
        "printf 'no line end'",
        "cat app.conf",
        "seq 200000",
        "seq 200000 | head -1",
        "cd sub && pwd",
        "echo a # comment",
        "cat <<END\nhere\nEND",
        "exit 0",
        "echo why; exit 7",
        "grep -q x missing | cat",
    ],
)
async def test_a_check_in_a_chain_gives_what_it_gives_alone(toolbox, check):
    checks = ["echo first", check, "pwd"]
    alone = [(await probe(toolbox.context, {0: each}))[0] for each in checks]
    assert alone[1].exit_code is not None
    assert await probe_chain(toolbox.context, checks) == (alone[:2] if alone[1].exit_code else alone)


@pytest.mark.parametrize("check", ["touch made", "uptime", "sudo ls", "cat .env", "echo [REDACTED-0123456789ab]"])
async def test_a_chain_ends_before_a_check_that_may_not_run_unasked(bench, toolbox, check):
    if check == "cat .env":
        await bench.session.set_permission("manual")
    outcomes = await probe_chain(toolbox.context, ["echo a", "echo b", check, "echo c"])
    assert [outcome.output for outcome in outcomes] == ["a\n", "b\n"]
    assert "made" not in bench.files


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("ab<\n", max_size=9), min_size=1, max_size=4), st.integers(1, 12))
def test_output_is_split_wherever_the_chunks_end(outputs, size):
    sink, stream = _SplitOutput(Redactor(b"key", tuple), "<ab12>"), "<ab12>".join(outputs).encode()
    for at in range(0, len(stream), size):
        sink.feed(stream[at : at + size])
    assert [*(outcome.output for outcome in sink.passed), sink.finish()] == outputs
