"""Every code has words, in both languages, with the same values."""

import ast
import re
import string
from pathlib import Path

import pytest

import surefoot
from surefoot.views.text import elapsed_text, visible
from surefoot.views.words import WORDING, Words, catalogue

AREAS = sorted(path.stem for path in WORDING.glob("*.toml"))


def fields(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name}


@pytest.mark.parametrize("area", AREAS)
def test_both_languages_take_the_same_values(area):
    for name, entry in catalogue(area).items():
        assert set(entry) == {"en", "zh"}, name
        assert fields(entry["en"]) == fields(entry["zh"]), name


def test_every_code_in_the_source_has_words_and_their_values():
    calls = [
        node
        for path in Path(surefoot.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and node.args and isinstance(getattr(node.args[0], "value", None), str)
    ]
    checked, wrong = 0, []
    for node in calls:
        area, _, name = node.args[0].value.partition(".")
        if area in AREAS and name.isidentifier() and name not in ("toml", "py", "sh", "json", "html"):
            checked += 1
            given = {keyword.arg for keyword in node.keywords}
            entry = catalogue(area).get(name)
            if entry is None or not (None in given or len(node.args) > 1 or fields(entry["en"]) <= given):
                wrong.append(node.args[0].value)
    assert checked > 100 and wrong == []


def test_every_failure_of_a_hosts_script_has_words():
    scripts = "".join(path.read_text() for path in Path(surefoot.__file__).parent.glob("hosts/scripts/*.sh"))
    names = set(re.findall(r"\b(?:fail|say failed|say refused) ([a-z_0-9]{2,})", re.sub(r"(?m)^ *#.*", "", scripts)))
    assert len(names) > 20 and names <= catalogue("host").keys()


def test_hidden_characters_are_spelt_out():
    assert (
        visible("a\x1b[2J\r\u202e\u200b\u00a0\U000e0041 中文\n\t")
        == r"a\x1b[2J\r\u202e\u200b\xa0\U000e0041" + " 中文\n\t"
    )


@pytest.mark.parametrize(("seconds", "text"), [(0.4, "0s"), (1287, "21m 27s"), (3601, "1h 0m 1s")])
def test_elapsed_leaves_out_leading_zero_units(seconds, text):
    assert elapsed_text(seconds, Words("en")) == text
