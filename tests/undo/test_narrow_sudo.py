"""A sudoers rule that allows a plan's commands, but no shell in which root could take them back."""

import pytest

from surefoot import Surefoot
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.core.undo import Role
from surefoot.hosts.sudo import free_programs
from tests.support.fleet import follow
from tests.support.servers import PASSWORD
from tests.undo.kit import EVERYTHING, begin, do, marks, shown, told
from tests.verdict.kit import do as step
from tests.verdict.kit import holds, runbook

RULE = "guest ALL=(ALL) NOPASSWD: /usr/bin/tee, /usr/bin/mkdir, /usr/bin/systemctl, /usr/sbin/iptables"
SUBMIT = {"choice": "submit", "value": PASSWORD}
MARKS = {
    "echo new | sudo tee /opt/roots": "irreversible",
    "sudo mkdir /opt/made": "irreversible",
    "sudo iptables -A INPUT -p tcp --dport 81 -j ACCEPT": "irreversible",
    "echo new | sudo tee own": "partly",
    "echo new >plain": "reversible",
    "sudo systemctl restart cron": "reversible",
}


@pytest.fixture
def narrow(shop):
    shop.sh(f"echo '{RULE}' >/etc/sudoers.d/guest; cd /home/guest; echo old | tee own plain >/opt/roots")
    shop.sh("chown guest: /home/guest/*; rm -rf /opt/made /etc/ssh/more")
    return shop


async def test_the_draft_promises_only_what_the_login_can_put_back(bench, narrow):
    assert marks(await do(bench, narrow, *MARKS, login="-plain")) == [*MARKS.values()]
    undone = await bench.undo()
    assert undone.exit_code == 0, told(undone)
    assert sum("no copy is kept of what only root" in text for text in shown(undone, Role.STAYS)) == 3
    assert narrow.sh("cd /home/guest; cat own plain /opt/roots").split() == ["old", "old", "new"]
    assert holds(narrow, "test -d /opt/made")


@pytest.mark.parametrize("login", ["", "-pw"])
async def test_a_login_whose_sudo_allows_a_shell_is_promised_as_much_as_ever(bench, narrow, login):
    drafted = await begin(bench, narrow, *[*MARKS][1:3], "sudo tee /etc/issue", login=login).send("Go")
    assert marks(drafted) == ["reversible"] * 3


@pytest.mark.parametrize(("login", "paths"), [("-plain", ["", "/opt/roots", "/opt/made", "own"]), ("", [])])
async def test_a_rollout_says_so_before_its_confirmation(narrow, tmp_path, login, paths):
    book, host = runbook(tmp_path, [step(*MARKS)], hold=0), narrow.name + login
    async with Surefoot(home=tmp_path / "home", before_images=True) as app:
        rollout = Fleet(app).create(book, [host], ssh_config=narrow.config)
        outcome = await follow(rollout, rollout.run(), ["discard"])
    assert [gap.path for gap in outcome.hosts[host].gaps if gap.is_of_sudo] == paths


@pytest.fixture(params=["/usr/bin/tee, /usr/bin/mkdir", "ALL"])
def has_shell(request, narrow):
    """The rule needs a password, and the login is in no group that would speak for it."""
    narrow.sh(f"echo 'guest ALL=(ALL) {request.param}' >/etc/sudoers.d/guest; echo guest:{PASSWORD} | chpasswd")
    return request.param == "ALL"


@pytest.mark.sample(1)
async def test_a_rule_that_only_the_password_shows_is_not_counted_on(bench, narrow, has_shell):
    commands = ("echo new | sudo tee /opt/roots", "sudo mkdir /etc/ssh/more", "echo new >plain")
    bench = begin(bench, narrow, *commands, login="-plain")
    drafted = await bench.send("Go")
    assert marks(drafted) == ["partly", "partly", "reversible"] and drafted.plan.guarded is False
    assert (await bench.resume("confirm_and_allow", SUBMIT)).exit_code == 0
    await bench.undo()
    assert narrow.sh("cat /home/guest/plain /opt/roots").split() == ["old", "old" if has_shell else "new"]


async def test_a_rollout_has_the_password_and_so_knows(narrow, tmp_path, has_shell):
    book, host = runbook(tmp_path, [step("sudo mkdir /etc/ssh/more")], hold=0), f"{narrow.name}-plain"
    async with Surefoot(home=tmp_path / "home", before_images=True) as app:
        rollout = Fleet(app).create(book, [host], ssh_config=narrow.config)
        found = (await follow(rollout, rollout.run(), [("submit", PASSWORD), "discard"])).hosts[host]
    assert [gap.kind for gap in found.gaps] == ([] if has_shell else ["no_shell"])


async def test_a_service_is_promised_back_only_if_sudo_allows_that_command(bench, narrow):
    allowed = ("stop cron", "start cron", "stop shop", "restart nginx.service")
    rule = ", ".join(f"/usr/bin/systemctl {each}" for each in allowed)
    narrow.sh(f"echo 'guest ALL=(ALL) NOPASSWD: {rule}' >/etc/sudoers.d/guest")
    drafted = await begin(bench, narrow, *(f"sudo systemctl {each}" for each in allowed), login="-plain").send("Go")
    assert marks(drafted) == ["reversible", "reversible", "irreversible", "reversible"]


RESTARTS = [
    ["/usr/bin/systemctl stop shop", "/usr/bin/systemctl start shop"],
    ["-n /usr/bin/systemctl --no-block restart shop.service cron"],
    ["/usr/sbin/service shop stop", "/usr/sbin/service shop start"],
    ["/usr/bin/systemctl stop shop && sudo /usr/bin/systemctl start shop"],
    ["/usr/sbin/service shop restart"],
    ["/usr/bin/systemctl reload-or-restart shop"],
]


@pytest.mark.parametrize("allowed", RESTARTS if EVERYTHING else RESTARTS[:2])
async def test_an_undo_restarts_in_the_words_that_sudo_allows(bench, narrow, allowed):
    rule = ", ".join(each.removeprefix("-n ").replace(" && sudo", ",") for each in allowed)
    narrow.sh(f"echo 'guest ALL=(ALL) NOPASSWD: {rule}' >/etc/sudoers.d/guest")
    done = await do(bench, narrow, "echo new >plain", *(f"sudo {each}" for each in allowed), login="-plain")
    assert {*marks(done)} == {"reversible"}
    process = narrow.sh("systemctl show -P MainPID shop")
    undone = await bench.undo()
    assert undone.exit_code == 0 and narrow.sh("systemctl show -P MainPID shop") not in (process, "0\n"), told(undone)


async def test_no_password_is_spent_on_a_command_that_no_rule_allows(bench, narrow, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", "wrong-password")
    played = await begin(bench, narrow, "sudo touch /opt/new", login="-plain").send("Go", "confirm_and_allow", "abort")
    said = "".join(each.output for each in played.of(ev.CallEnded))
    assert played.exit_code == 1 and "sudo:" in said and "incorrect" not in said and "password" not in played.questions


@pytest.fixture
def mixed(narrow):
    rules = "guest ALL=(ALL) ALL\nguest ALL=(root) NOPASSWD: /usr/bin/tee /opt/roots, /usr/bin/systemctl"
    narrow.sh(f"echo '{rules}' >/etc/sudoers.d/guest; echo guest:{PASSWORD} | chpasswd")
    return narrow


async def test_mixed_rules_promise_no_copy_where_nothing_asks_for_the_password(bench, mixed):
    played = await do(bench, mixed, "echo new | sudo tee /opt/roots", login="-plain")
    assert marks(played) == ["irreversible"] and "password" not in played.questions


@pytest.mark.parametrize("password", ["", PASSWORD])
@pytest.mark.sample(1)
async def test_mixed_rules_promise_the_timer_only_with_the_password(bench, mixed, monkeypatch, password):
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", password)
    played = await do(bench, mixed, "sudo systemctl reload ssh", login="-plain", lockout_timer=60)
    assert played.plan.guarded == bool(password) == ("unguarded" not in [each.state for each in played.of(ev.Access)])


async def test_an_undo_that_can_take_nothing_back_says_so(bench, narrow):
    await do(bench, narrow, "echo new | sudo tee /opt/roots", "sudo systemctl reload nginx", login="-plain")
    assert (await bench.undo()).of(ev.UndoEnded)[0].status == "not_undone"


async def test_mixed_rules_use_a_password_that_was_given_for_the_copy(bench, mixed, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", PASSWORD)
    assert marks(await do(bench, mixed, "echo new | sudo tee /opt/roots", login="-plain")) != ["irreversible"]
    assert (await bench.undo()).exit_code == 0 and mixed.sh("cat /opt/roots").strip() == "old"


async def test_mixed_rules_ask_in_time_for_the_copy_and_the_timer(bench, mixed):
    bench = begin(bench, mixed, "sudo mkdir /etc/ssh/more /etc/sudoers.d/more", login="-plain", lockout_timer=60)
    played = await bench.send("Go", "confirm_and_allow", SUBMIT)
    assert marks(played) == ["reversible"] and played.of(ev.Access)[0].state == "armed"
    assert "unguarded" not in [each.state for each in played.of(ev.Access)]
    assert (await bench.undo()).exit_code == 0 and not holds(mixed, "test -e /etc/sudoers.d/more")


@pytest.mark.parametrize(
    ("rules", "free"),
    [
        ("(ALL : ALL) ALL\n    (root) NOPASSWD: /bin/a x\\, y, /bin/b, PASSWD: /bin/c", {"a", "b"}),
        ("(ALL) ALL\n    (root) SETENV: NOPASSWD: /usr/local/sbin/,\n        /bin/d*, !/bin/e", {"*", "d*"}),
        ("(root) NOPASSWD: /bin/a", set()),
        ("(ALL) ALL\n    (ALL) NOPASSWD: ALL, /bin/a", set()),
        ("(ALL) ALL", set()),
    ],
)
def test_which_programs_go_without_the_password_that_a_shell_needs(rules, free):
    assert free_programs(f"User ops may run the following commands on web:\n    {rules}\n") == free
