"""Undo, the lock-out timer, effects and reboots on the page, on real servers."""

import json
import re
import signal
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.access.kit import can_log_in, quick_config
from tests.support.harness import propose, run, step
from tests.support.script import call
from tests.support.servers import PASSWORD, Servers
from tests.web.workbench import Server

IMAGES = "find /var/lib /var/tmp /home /root -path '*surefoot*' -path '*{}*' 2>/dev/null || :"
BAR = "sudo iptables -A INPUT -p tcp --dport 22 --syn -j REJECT --reject-with tcp-reset"


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as servers:
        booted = servers.boot_all("a", "b")
        quick_config(booted[0])
        yield booted


@pytest.fixture(scope="module")
def server(built, hosts, shared_model, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "config.toml").write_text("hold = 1\n")
    settings = {"VITALS": "on", "BEFORE_IMAGES": "on", "LOCKOUT_TIMER": "30"}
    variables = {f"SUREFOOT_{name}": value for name, value in settings.items()} | shared_model.env
    with Server(home, "--ssh-config", hosts[0].config, **variables) as running:
        yield running
    assert running.log == ""


def part(web, kind):
    return web.question.locator(f"[data-undo={kind}]")


def test_marks_then_a_preview_with_every_doubt_then_what_still_differs(web, hosts):
    host = hosts[0]
    host.sh("echo old | tee /etc/one /etc/two; echo 'touch /etc/stray' >/home/ops/tidy; systemctl start cron")
    own = {"title": "Register", "actions": [{"run": "logger in", "undo": "logger out"}]}
    edits = step("Edit", "echo new | sudo tee /etc/one /etc/two", check="grep -q new /etc/one")
    web.start(propose(step("Tidy", "sudo sh tidy"), edits, own), "All done.", host="a", cwd=None)
    expect(web.panel.locator("[data-way-back]")).to_have_text(["not reversible", "reversible", "reversible"])
    expect(web.panel).to_contain_text("Undologger out")
    expect(web.panel.locator(".foot")).to_contain_text("Not reversible: 1")
    assert web.serious_issues() == []
    web.press("Confirm")
    for mark in ("not reversible", "reversible"):
        expect(web.question.locator("[data-way-back]")).to_have_text(mark)
        web.press("Allow")
    expect(web.question).to_contain_text("Undologger out")
    web.press("Allow")
    web.expect_answer("All done.")
    expect(web.changes).to_contain_text(re.compile(r"sudo tee.*/etc/one\s+/etc/two.*logger in", re.S))

    host.sh("echo theirs >/etc/two; systemctl stop cron")
    web.press("Undo all")
    web.press("Cancel")
    expect(web.replies).to_contain_text("Nothing was undone.")
    web.press("Undo all")
    expect(part(web, "conflict")).to_contain_text("/etc/two has been changed since")
    expect(part(web, "unexplained")).to_contain_text("/etc/stray")
    expect(part(web, "stays")).to_contain_text("is not taken back")
    expect(part(web, "reverses")).to_contain_text(re.compile("logger out.*/etc/one|/etc/one.*logger out", re.S))
    expect(web.page.get_by_role("region", name="Waiting for you: 1")).to_be_visible()
    assert web.serious_issues() == []
    assert host.sh("cat /etc/one") == "new\n"
    web.press("Undo, but leave what is unexplained")
    expect(web.undone).to_contain_text(re.compile("Partly undone.*/etc/two.*cron.*Left out.*/etc/stray", re.S))
    assert host.sh("cat /etc/one /etc/two /etc/stray; systemctl start cron") == "old\ntheirs\n"
    expect(web.verdict).to_contain_text("before the undo")
    web.expect_answer("All done.")
    assert web.serious_issues() == []


def test_a_failed_step_rolls_back_and_deleting_clears_the_host(web, hosts):
    host, give_up = hosts[1], call("fail_step", reason="No such folder")
    steps = (
        step("Add", "sudo touch /etc/added"),
        step("Break", "ls none", check="test -d none"),
        step("Never", "touch never"),
    )
    web.start(propose(*steps), give_up, host="b-pw", cwd=None)
    web.press("Confirm and allow")
    web.page.get_by_label("Password", exact=True).fill(PASSWORD)
    web.press("Submit")
    expect(web.button("Roll back")).to_be_visible()
    assert host.sh("ls /etc/added") and host.sh(IMAGES.format(web.id))

    web.press("Undo all")  # Its question must not outlive the process that asked it.
    expect(part(web, "reverses")).to_contain_text("Remove /etc/added")
    web.server.stop(signal.SIGKILL)
    web.server.start()
    web.visit(f"sessions/{web.id}")
    web.press("Roll back")
    web.page.get_by_label("Password", exact=True).fill(PASSWORD)
    web.press("Submit")
    expect(web.undone).to_contain_text("Undone.")
    expect(web.panel).to_have_attribute("data-status", "cancelled")
    assert host.run("ls /etc/added").returncode
    expect(web.verdict).to_contain_text("What it changed has been taken back.")
    expect(web.replies.locator(".grounds").last).to_contain_text("1 undone, 1 failed, 1 openBefore the undo · Step 1")

    web.server.api(f"/sessions/{web.id}/close", {})  # The password is forgotten.
    web.pick("Session actions", "Delete session")
    web.press("Delete session")
    web.page.get_by_label("Password", exact=True).fill(PASSWORD)
    web.press("Submit")
    expect(web.page.get_by_role("heading", name="New session")).to_be_visible()
    assert (host.sh(IMAGES.format(web.id)), web.server.request(f"/api/sessions/{web.id}")[0]) == ("", 404)


def test_the_timer_is_shown_armed_then_counting_down_to_the_last_question(web, hosts):
    wall = step("Raise the wall", f"{BAR}; until [ -e go ]; do sleep 0.05; done")
    web.start(propose(wall, step("Note", "touch noted"), step("Look", "uptime")), host="a", cwd=None)
    expect(web.panel.locator("li").first).to_contain_text("May cut access: a timer on the host")
    web.press("Confirm")
    web.press("Allow")
    expect(web.timer).to_contain_text("The lock-out timer is armed.")
    hosts[0].sh("touch /home/ops/go")
    expect(web.question).to_contain_text("touch noted")
    expect(web.timer).to_contain_text("A new login fails.")
    shown = web.timer.get_by_role("timer").inner_text()
    assert 20 < int(shown.removesuffix("s")) <= 30
    expect(web.timer.get_by_role("timer")).not_to_have_text(shown)
    web.press("Allow")
    expect(web.question).to_contain_text("Keep these access settings?")
    expect(web.timer.get_by_role("timer")).to_be_visible()
    assert web.serious_issues() == []
    assert not can_log_in(hosts[0])
    web.press("Put them back")
    expect(web.replies).to_contain_text("The access settings on a have gone back")
    expect(web.timer).to_have_count(0)
    web.press("Abort")
    expect(web.verdict).to_have_attribute("data-verdict", "failed")
    assert can_log_in(hosts[0])
    web.replies.locator(".elapsed").click()
    for place in (web.panel.locator("li"), web.replies.locator(".step"), web.replies.locator(".grounds")):
        expect(place.first).to_contain_text("access settings put back")
    expect(web.replies.locator(".grounds")).to_contain_text("As the access settings went back: firewall changed")


def test_a_rollout_shows_gaps_a_host_that_rolled_back_and_its_undo_by_host(web, hosts):
    def start(*steps):
        book = json.dumps({"surefoot": 1, "goal": "Tune the site", "hold": 0, "steps": steps})
        id = web.server.api("/rollouts", {"runbook": {"text": book}, "hosts": {"picked": ["a", "b"]}})["id"]
        web.page.goto(f"{web.server.url}#/rollouts/{id}")

    for host in hosts:
        host.sh("mkdir -p /srv/site; echo old >/etc/tuned")
    hosts[1].sh("truncate -s 70M /srv/site/large")
    start(step("Empty it", "sudo rm -r /srv/site", when="always"))
    review = web.page.get_by_role("region", name="Review the rollout")
    expect(review).to_contain_text("Gaps in the way backb (1): /srv/site is over 64 MB")
    expect(review.locator(".foot")).to_contain_text("Not reversible: 1")
    web.press("Discard")
    expect(review).to_have_count(0)

    start(
        step("Break it", "echo bad | sudo tee /etc/nginx/conf.d/x.conf", "sudo systemctl restart nginx", when="always")
    )
    web.press("Confirm")
    web.press("1 failed, rolled back")
    expect(web.page.get_by_role("rowheader")).to_have_text(["a"])
    assert hosts[0].sh("systemctl is-active nginx") == "active\n"

    gate = "sudo touch /etc/security/x.conf; until [ -e on ]; do sleep 0.05; done"
    hosts[1].sh("touch /home/ops/on")
    start(step("Tune", "echo new | sudo tee /etc/tuned", gate, check="grep -q new /etc/tuned"))
    web.press("Confirm")
    expect(web.timer).to_contain_text(re.compile(r"\ba\b.*The lock-out timer is armed"))
    hosts[0].sh("touch /home/ops/on")
    expect(web.verdict).to_have_attribute("data-verdict", "proved")
    expect(web.timer).to_have_count(0)
    web.page.keyboard.press("ControlOrMeta+k")
    web.page.get_by_role("combobox").fill("/etc/tuned")
    expect(web.page.get_by_role("option")).to_contain_text(["Tune the site"])
    web.page.keyboard.press("Escape")
    hosts[1].sh("echo theirs >/etc/tuned")
    hosts[0].sh("systemctl stop cron")
    web.press("Undo")
    expect(web.question.locator("h3")).to_have_count(2)
    expect(web.question.locator("section", has_text="on b (1)")).to_contain_text("has been changed since")
    assert web.serious_issues() == []
    assert hosts[0].sh("cat /etc/tuned") == "new\n"
    web.question.get_by_role("button", name="Undo").click()
    expect(web.page.locator("header").get_by_role("status")).to_have_text("Partly undone")
    expect(web.page.locator("[data-host=a]")).to_contain_text("Since before the change: cron stopped.")
    assert [host.sh("cat /etc/tuned") for host in hosts] == ["old\n", "theirs\n"]

    rollout = web.page.url.rpartition("/")[2]
    session = web.server.api(f"/rollouts/{rollout}")["rows"]["1"]["session"]
    assert hosts[1].sh(IMAGES.format(session))
    web.pick("Rollout actions", "Delete rollout")
    web.press("Delete rollout")
    expect(web.button("Try the hosts")).to_be_visible()
    assert hosts[1].sh(IMAGES.format(session)) == ""


def test_effects_the_hold_harm_and_the_wait_at_a_reboot(web, hosts):
    stop = step(
        "Tidy", "sudo kill $(systemctl show -P MainPID cron)", "sudo touch /etc/tidy", check="test -e /etc/tidy"
    )
    restart = step("Restart", "sudo systemctl restart nginx")
    web.start(call("propose_plan", steps=[stop, restart], proof="test -e /etc/tidy"), host="b", cwd=None)
    web.press("Confirm and allow")
    expect(web.replies.get_by_role("progressbar", name="Watching the services")).to_be_visible()
    expect(web.replies.locator(".effects").first).to_contain_text("created /etc/tidy")
    expect(web.panel.locator(".flaws")).to_contain_text("The service cron ran before, and is stopped.")
    web.press("Abort")
    expect(web.verdict).to_contain_text("Failed.The service cron")
    expect(web.replies.locator(".grounds")).to_contain_text("Step 2: nginx restarted")

    boot = hosts[1].boot_id()
    web.model.add(run("sudo systemctl reboot"), "It is back.")
    web.send("Reboot it")
    web.press("Allow")
    expect(web.replies.get_by_role("progressbar", name="Waiting for the host to boot")).to_be_visible()
    web.expect_answer("It is back.")
    expect(web.replies.get_by_role("progressbar")).to_have_count(0)
    assert hosts[1].boot_id() != boot
