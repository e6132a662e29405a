import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from surefoot.actions.run import RunAction
from surefoot.cli.layout import fit, line
from surefoot.cli.render.drawing import diff_lines, draft_lines, plan_window
from surefoot.cli.render.markdown import MarkdownStream, markdown_lines
from surefoot.core.events import Progress
from surefoot.core.plan import Plan, Step
from surefoot.core.values import phrase
from surefoot.views.panel import panel
from surefoot.views.text import visible, without_gaps
from surefoot.views.worded import progress_text
from surefoot.views.words import Words

quick = settings(derandomize=True, max_examples=60, deadline=None)
CONSOLE = Console(file=io.StringIO(), width=40)
BLOCKS = ["# Title\n", "Some *words*\nmore\n", "- a\n- b\n", "```sh\nls\n\ndf\n```\n", "> 引用\n", "a|b\n-|-\n1|2\n"]


def plain(lines, width=40):
    return [row.plain for row in fit(lines, width)]


@quick
@given(st.text("ab 汉，;\n\x1b\u202e\r[]", max_size=150), st.integers(20, 80))
def test_a_command_is_shown_whole_at_any_width(command, width):
    rows = list(fit([line(command, lead="  $ ", exact=True)], width))
    assert all(row.cell_len <= width for row in rows)
    rebuilt = "".join(("" if row.plain[2] in "↪$" else "\n") + row.plain[4:] for row in rows)
    assert rebuilt == visible(command)


@quick
@given(st.lists(st.tuples(st.sampled_from(["a", "\n", " ", "\t", " \n"]), st.integers(1, 200)), max_size=8))
def test_white_space_pushes_no_part_of_a_command_out_of_sight(runs):
    command = "".join(text * count for text, count in runs)
    shown = without_gaps(command, Words())
    assert re.sub(r"⋯ \d+ (blank lines|spaces ⋯)", "", shown).split() == command.split()
    assert not re.search(r"(\n[ \t]*){4}|[ \t]{81}", shown)


def test_a_draft_counts_the_blank_lines_of_every_command():
    gap = "\n" * 40
    step = Step(title="Hide", actions=[RunAction(run=f"touch a{gap}rm b", undo=f"rm a{gap}rm c")], check=f"ls{gap}ls d")
    plan = Plan(id="p", mode="guided", goal="", state="draft", steps=[step], proof=f"ls{gap}ls e")
    rows = plain(draft_lines(plan, Words()), 80)
    assert [row.strip() for row in rows].count("⋯ 39 blank lines") == 4 and len(rows) < 25


@quick
@given(st.text("ab 汉字，。（", max_size=150), st.integers(10, 80))
def test_prose_wraps_without_losing_a_word(text, width):
    rows = list(fit([line(text)], width))
    assert all(row.cell_len <= width for row in rows)
    assert "".join(row.plain for row in rows).replace(" ", "") == text.replace(" ", "")


@quick
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=5, unique=True), st.integers(1, 9))
def test_streamed_markdown_equals_the_whole(blocks, piece):
    source, stream, lines = "\n".join(blocks), MarkdownStream(CONSOLE), []
    for start in range(0, len(source), piece):
        stream.feed(source[start : start + piece])
        lines += stream.settled()
        assert len(stream.unsettled(3)) <= 3
    streamed = plain(lines + stream.finish())
    assert list(filter(None, streamed)) == list(filter(None, plain(markdown_lines(CONSOLE, source))))


@pytest.mark.parametrize(
    "source",
    [
        "<script>kept</script>",
        "<!-- kept -->",
        "![kept](http://a.test/kept.png)",
        '[kept](http://a.test "kept")',
        "[kept]: http://a.test/kept",
        "&#x202e;kept&zwj;",
        "\x1b[8mkept\u200b",
        "a|b\n-|-\n1|2|kept",
        "a|b\n-|-\n1|" + "x" * 38 + " kept",
        "```sh kept\nls\n```",
        "> " * 30 + "kept",
    ],
)
def test_markdown_hides_nothing(source):
    shown = "".join(plain(markdown_lines(CONSOLE, source)))
    assert shown.count("kept") == source.count("kept")
    assert visible(shown) == shown


def test_a_diff_colours_lines_that_look_like_its_header():
    rows = diff_lines("--- f\n+++ f\n@@ -1 +1 @@\n--- old\n+++ new\r\n")
    assert [(row.body.plain, row.body.spans[0].style) for row in rows[1:]] == [
        ("--- old", "red"),
        ("+++ new\\r", "green"),
    ]


@pytest.mark.parametrize("height", [3, 6, 20])
@pytest.mark.parametrize("running", [0, 24, 49])
def test_a_long_checklist_keeps_its_current_step_in_a_short_window(height, running):
    steps = [Step(title=f"Task {i}", state="running" if i == running else "pending") for i in range(50)]
    plan = Plan(id="p", mode="checklist", goal="Goal", state="executing", steps=steps)
    rows = plain(plan_window(panel(plan, None, Words()), height, Words()), 80)
    assert len(rows) == height and any(f"Task {running} · running" in row for row in rows)
    assert sum(map(int, re.findall(r"\d+", rows[-1]))) + height - 2 == 50


def test_a_download_shows_how_far_it_is():
    event = Progress(phrase=phrase("model.downloading"), message="Downloading", done=10**9, total=4 * 10**9)
    assert progress_text(event) == "25% · 1,000/4,000 MB · Downloading"
