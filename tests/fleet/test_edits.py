"""A planned edit lands where it was meant, once, or not at all."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.actions import matching
from surefoot.actions.text import occurrences, replaced
from tests.support.fleet import edit, step
from tests.support.harness import propose
from tests.support.harness import step as planned

PORT, LOGIN = ("port=80", "port=8080"), ("PasswordAuthentication yes", "PasswordAuthentication no")


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (PORT, "admin_port=80\nport=80\n", "admin_port=80\nport=8080\n"),
        (PORT, "admin-port=80\ndb.port=80\nport=80\r\n", "admin-port=80\ndb.port=80\nport=8080\r\n"),
        (PORT, "# port=80\n;port=80\nport=80 # was port=80\n", "# port=80\n;port=80\nport=8080 # was port=80\n"),
        (PORT, "[db]\nport=5432\n[web]\nport=80\n", "[db]\nport=5432\n[web]\nport=8080\n"),
        (PORT, "[db]\nport=8080\n[web]\nport=80\n", "[db]\nport=8080\n[web]\nport=8080\n"),
        (PORT, "run --port=80\n", "run --port=8080\n"),
        (("#" + LOGIN[0], LOGIN[1]), f"#{LOGIN[0]}\n", f"{LOGIN[1]}\n"),
        ((LOGIN[0], "#" + LOGIN[0]), f"{LOGIN[0]}\n", f"#{LOGIN[0]}\n"),
        (("port=80\n", ""), "admin_port=80\nport=80\n", "admin_port=80\n"),
        (("Users ops bob", "Users ops"), "Users ops bob eve\n", "Users ops eve\n"),
        (("Users ops bob\n", ""), "Users ops bob\nUsers bob ops\n", "Users bob ops\n"),
        (("1.2", "1.3"), "jar=app-1.2.jar\n", "jar=app-1.3.jar\n"),
        (("server a;", "server b;"), "{\n server a;\n server c;\n}\n", "{\n server b;\n server c;\n}\n"),
    ],
)
async def test_it_lands_once(site, change, before, after):
    site.hosts(1).book(step("Set", edit(*change))).path().write_bytes(before.encode())
    outcomes = [await site.apply(), await site.apply(), await site.apply(check=True)]
    assert [each.statuses[0] for each in outcomes] == ["changed", "unchanged", "unchanged"]
    assert site.path().read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("change", "content"),
    [
        (LOGIN, f"#{LOGIN[0]}\n"),
        (LOGIN, f"X yes # {LOGIN[1]}\n"),
        (PORT, "/* old:\nport=80 */\n<!--\nport=8080\n-->\n// port=80\n"),
        (PORT, "admin-port=80\n"),
        (("Users ops bob", "Users ops"), "Users ops eve bob\n"),
        (("Users ops bob", "Users ops eve"), "Users ops eve bob\n"),
        (("Users ops bob\n", ""), "Users ops eve bob\n"),
        (("ssl TLSv1.2 TLSv1", "ssl TLSv1.2"), "ssl TLSv1.2 TLSv1.1 TLSv1;\n"),
        (PORT, "[db]\nport=8080\n[web]\nport=81\n"),
        (("listen 80;", "listen 81;"), "server {\n listen 81;\n}\nserver {\n listen 82;\n}\n"),
        (("host=10.0.0", "host=10.0.1"), "host=10.0.0.5\n"),
    ],
)
async def test_it_is_drift_where_it_cannot_be_sure(site, change, content):
    site.hosts(1).book(step("Set", edit(*change))).path().write_text(content)
    assert ((await site.apply()).statuses, site.contents()) == (["drifted"], [content])


async def test_its_own_work_is_told_from_another_sections(site):
    site.hosts(1).book(step("Set", edit(*PORT))).path().write_text("[db]\nport=8080\n[web]\nport=80\n")
    await site.apply()
    site.path().write_text("[db]\nport=8080\n[web]\nport=81\n")
    assert (await site.apply()).reason() == "tool.edit_ambiguous"


async def test_a_guided_plan_does_not_repeat_one_either(bench):
    (bench.work / "app.conf").write_text("port=8080\n")
    bench.start(propose(step("Set", edit(*PORT)), planned("B", "ls"), planned("C", "ls")), "Summary.")
    await bench.send("Go", "confirm_and_allow")
    assert (bench.work / "app.conf").read_text() == "port=8080\n"


LINES = st.lists(st.sampled_from(["[a]", "[b]", "port=80", "port=8080", "port=1", "a_port=80", "# port=80", "x=y"]))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    LINES, LINES, st.sampled_from(["mode=old", "# mode=old", "port=7 old", "household"]), st.sampled_from(["new", ""])
)
def test_a_saved_edit_makes_the_same_change_and_then_knows_it(above, below, line, new):
    before = "".join(f"{each}\n" for each in ("[top]", *above, line, *below))
    after = before.replace("old", new)
    wide = matching.widened(before, "old", new)
    (found,) = matching.live(before, wide[0])
    assert replaced(before, found, *wide) == after and len(occurrences(before, wide[0])) == 1
    assert matching.is_applied(after, *wide) and not matching.is_ambiguous(after, *wide)
