"""Rollouts on the page, over real SSH."""

import base64
import json
import re
import signal
import subprocess
import sys
from getpass import getuser
from pathlib import Path

import pytest
from playwright.sync_api import expect

from surefoot.views.words import catalogue
from tests.support.fleet import NEW, OLD, RESTART, SET_PORT, Site, gated, set_port_naming, step, wait_for, write
from tests.support.harness import propose, touching
from tests.support.harness import step as planned
from tests.support.sshd import PASSWORD
from tests.web.workbench import ROOT, Server

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.end_processes()


def request_for(site, **more):
    return {"runbook": {"text": site.runbook.read_text()}, "hosts": {"picked": site.names}, "cwd": site.cwd, **more}


def upload(name, text):
    return {"name": name, "data": base64.b64encode(text.encode()).decode()}


def show(web, route):
    web.page.goto(f"{web.server.url}#/{route}")


def row(web, host):
    return web.page.locator(f'[data-host="{host}"]')


def expect_status(web, text):
    expect(web.page.locator("header").get_by_role("status")).to_have_text(text)


def open_file(web, button, path):
    with web.page.expect_file_chooser() as choosing:
        web.press(button)
    choosing.value.set_files(path)


def test_a_finished_plan_is_saved_rolled_out_and_reported(web, site, sshd):
    site.hosts(3, sshd)
    web.start(propose(planned("Log it", "echo ran >> log"), touching("a"), touching("b")), "All made.")
    expect(web.button("Save as runbook")).to_have_count(0)
    web.page.get_by_role("link", name="New rollout").click()
    web.page.get_by_label("Runbook", exact=True).fill("goal: Half written")
    web.page.get_by_label("Typed hosts").fill("box5")
    web.page.get_by_label("box2", exact=True).check()
    web.page.go_back()
    web.press("Confirm and allow")
    web.press("Save as runbook")
    dialog = web.page.get_by_role("dialog")
    expect(dialog).to_contain_text("Step 1 (Log it) has no check that proved it")
    with web.page.expect_download() as saving:
        dialog.get_by_text("Download").click()
    saved = Path(saving.value.path()).read_text()
    assert "run: touch a" in saved
    web.page.set_viewport_size({"width": 390, "height": 360})
    for part in (dialog.get_by_role("heading"), web.button("Close"), web.button("Roll it out")):
        expect(part).to_be_in_viewport(ratio=1)
    assert web.is_cut(web.page.locator("header")) is False
    web.resize(1440)

    for choice in ("Cancel", "Replace it"):
        web.press("Roll it out")
        expect(dialog.last).to_contain_text("goal: Half written")
        web.press(choice)
    expect(dialog).to_have_count(0)  # Its text has the same label as the form's field.
    expect(web.page.get_by_label("Runbook", exact=True)).to_have_value(saved)
    expect(web.page.get_by_label("Typed hosts")).to_have_value("")
    expect(web.page.get_by_label("box2", exact=True)).not_to_be_checked()
    web.page.get_by_label("Working folder").fill(site.cwd)
    web.page.get_by_label("box1", exact=True).check()
    web.page.get_by_label("Typed hosts").fill("box2\nbox3\nbox4")
    web.press("Try the hosts")
    review = web.page.get_by_role("region", name="Review the rollout")
    expect(review).to_contain_text(re.compile(r"touch a.*Left out \(1\)box4 .*Hosts \(3\)box2\s+box3\s+box1", re.S))
    assert web.serious_issues() == []
    assert site.runs("log") == [0, 0, 0]
    web.page.reload()
    web.press("Confirm")

    expect_status(web, "Incomplete")
    expect(row(web, "box1").get_by_role("cell")).to_have_text(
        ["changed, not proved", "worked", "verified", "verified", ""]
    )
    expect(row(web, "box4")).to_contain_text("left out")
    assert site.runs("log") == [1, 1, 1]
    web.pick("Rollout actions", "Change report")
    expect(dialog).to_contain_text("1 left out, 3 changed")
    expect(dialog.get_by_role("cell", name="box2, box3, box1")).to_be_visible()
    expect(dialog).not_to_contain_text("Timeline")
    web.press("Full")
    expect(dialog).to_contain_text("Timeline")
    assert len(web.model.requests) == 2


def test_a_failed_canary_opens_as_a_session_and_the_rollout_resumes_and_is_undone(web, site, sshd):
    site.hosts(2, sshd).book(step(MARKUP, f"test -e ../open || {{ echo '{MARKUP}'; exit 3; }}"), SET_PORT)
    show(web, f"rollouts/{web.server.api('/rollouts', request_for(site))['id']}")
    web.press("Confirm")
    expect_status(web, "Incomplete")
    expect(row(web, "box2")).to_contain_text("not started")
    assert web.serious_issues() == []
    web.resize(390)
    expect(web.button("Details of box1")).to_be_in_viewport(ratio=1)
    web.press("Details of box1")
    expect(web.page.get_by_role("dialog")).to_contain_text(f"exit code 3.{MARKUP}")
    web.page.keyboard.press("Escape")
    web.resize(1440)
    row(web, "box1").click()
    expect(web.panel.get_by_role("button", name="Retry")).to_be_visible()
    web.expect_steps("failed", "pending")

    site.open_gate()
    web.page.get_by_role("link", name="Rollout", exact=True).click()
    web.press("Resume")
    web.press("Confirm")
    expect_status(web, "Proved")
    assert site.contents() == [NEW, NEW]
    expect(web.page.locator("main img")).to_have_count(0)
    web.press("Undo")
    web.question.get_by_role("button", name="Undo").click()
    expect_status(web, "Undone")
    assert site.contents() == [OLD, OLD]
    web.pick("Rollout actions", "Change report")
    expect(web.page.get_by_role("dialog")).to_contain_text(re.compile(rf"Undo ordered\s*by {getuser()} at 20\d\d-"))


def test_hosts_that_are_not_proved_are_counted_apart_and_never_green(web, site, sshd):
    site.hosts(3, sshd).book(SET_PORT, step("Log", "echo ran >> log", when="changed"))
    site.runbook.write_text(json.dumps(json.loads(site.runbook.read_text()) | {"proof": "test -e seen || ! sestatus"}))
    site.path("box1", "seen").touch()
    site.path("box3").write_text(NEW)
    show(web, f"rollouts/{web.server.api('/rollouts', request_for(site))['id']}")
    expect(web.page.get_by_role("region", name="Review the rollout")).to_contain_text("Prooftest -e seen")
    web.press("Confirm")
    expect(web.verdict).to_contain_text("Not proved.Hosts changed with nothing to prove the result: 1 of 3")
    expect(web.page.locator(".counts button")).to_have_text(
        ["1 changed, not proved", "1 changed and proved", "1 unchanged"]
    )
    expect(web.page.locator(".counts .green")).to_have_count(1)
    expect(web.page.locator("nav [aria-current=page]").get_by_role("img")).to_have_accessible_name("Not proved")
    expect(web.page.locator("header .green, nav [aria-current=page] .green")).to_have_count(0)
    assert web.serious_issues() == []


def test_files_mistakes_and_a_check(web, site, sshd):
    site.hosts(2, sshd).path("box2").write_text(NEW)
    broken = site.book(SET_PORT).runbook.read_text().replace('"check"', '"chekc"')
    line = broken[: broken.index("chekc")].count("\n") + 1
    site.runbook.write_bytes(b"\xef\xbb\xbf" + broken.replace("\n", "\r\n").encode())
    (inventory := site.folder / "inventory.ini").write_text("[web]\nbox[1:2]\n[db]\nbox3\n")
    listing = [Path(sys.executable).with_name("ansible-inventory"), "--list", "-i", inventory]
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "env": {"LC_ALL": "C.UTF-8", "HOME": site.folder}}
    site.list.write_bytes(subprocess.run(listing, check=True, **quiet).stdout)
    show(web, "apply")
    open_file(web, "Open a runbook", site.runbook)
    expect(web.alert).to_contain_text(f"runbook.yaml, line {line}: there is no key chekc here. Did you mean check?")
    open_file(web, "Open a host list or inventory", site.list)
    web.page.get_by_label("Only these hosts or groups").fill("web")
    expect(web.page.get_by_text("Hosts (2): box1, box2")).to_be_visible()
    web.resize(390)
    assert web.is_cut(web.page.locator("main section > .line")) is False
    web.resize(1440)
    assert web.serious_issues() == []
    web.press(f"Go to line {line}")
    web.page.keyboard.insert_text(broken.splitlines()[line - 1].replace("chekc", "check"))
    expect(web.page.get_by_label("port", exact=True)).to_have_attribute("placeholder", "8080")
    web.page.get_by_label("Working folder").fill(site.cwd)
    web.page.get_by_label("Largest batch").fill("half")
    web.press("Try the hosts")
    expect(web.alert).to_contain_text('not "half"')

    web.page.get_by_label("Largest batch").fill("7")
    web.page.get_by_label("Check only").check()
    web.press("Check the hosts")
    expect_status(web, "Not all as wanted")
    web.page.reload()
    expect(row(web, "box1")).to_contain_text("drifted")
    expect(row(web, "box2")).to_contain_text("as wanted")
    expect(web.page.get_by_role("navigation")).to_contain_text("Check of 2 hosts")
    web.press("Details of box1")
    expect(web.page.get_by_role("dialog").locator(".added").last).to_have_text("+port=8080")
    web.page.keyboard.press("Escape")
    web.pick("Rollout actions", "Drift report")
    expect(web.page.get_by_role("dialog")).to_contain_text("+port=8080")
    web.page.keyboard.press("Escape")
    web.press("中")
    expect(row(web, "box1")).to_contain_text("有偏差")
    assert site.contents() == [OLD, NEW]
    web.press("EN")

    web.page.get_by_role("link", name="New rollout").click()
    web.page.get_by_label("Runbook", exact=True).fill(site.book(RESTART).runbook.read_text())
    web.page.go_back()
    web.press("Go on to roll it out")
    review = web.page.get_by_role("region", name="Review the rollout")
    expect(review).to_contain_text(re.compile(r"Set the port.*at most 7.*box1\s+box2", re.S))
    web.press("Confirm")
    expect_status(web, "Proved")
    assert site.contents() == [NEW, NEW]


def test_what_is_confirmed_and_reported_is_by_runbook_and_by_host(web, site, sshd):
    editor, port = web.page.get_by_label("Runbook", exact=True), web.page.get_by_label("port", exact=True)
    first = site.hosts(2, sshd).book(SET_PORT).runbook.read_text()
    second = site.book(step("Write", write("port=${{ port }}\n"))).runbook.read_text().replace("Move the", "Another")
    long = "frontend-payments-production-eu-west-1a-0001.internal"
    site.path(long, "").symlink_to("box2")
    show(web, "apply")
    editor.fill("surefoot: 1\ngoal: G\nsteps:\n- title: T\n  actions:\n  - run: id\n    sudo: true\n")
    expect(web.alert).to_contain_text("line 7: there is no key sudo here. Write sudo in the command itself")
    editor.fill("surefoot: 1\ngoal: G\nsteps:\n- title: T\n  check: |\n    id\n    ls ${{ surefoot_host }}\n")
    expect(web.button("Go to line 7")).to_be_visible()
    expect(web.alert).to_contain_text("surefoot_host")
    editor.fill(first)
    port.fill("1")
    editor.fill(first.replace("Move the", "Shift the"))
    expect(web.page.get_by_text("Shift the app ·")).to_be_visible()
    expect(port).to_have_value("1")

    web.page.get_by_label("Working folder").fill(site.cwd)
    web.page.get_by_label("Typed hosts").fill(f"box1 port=81\n{long} ansible_host=box2")
    editor.fill(second)
    web.press("Try the hosts")
    review = web.page.get_by_role("region", name="Review the rollout")
    expect(review).to_contain_text(f"port = '81' on box1\nport = '8080' on {long}")
    expect(review).to_contain_text("overwrites any file there")
    expect(review).not_to_contain_text("-0,0")
    web.press("Confirm")
    expect_status(web, "Not proved")
    assert site.contents() == ["port=81\n", "port=8080\n"]
    assert web.is_cut(row(web, long).locator(".name .clip")) is False
    web.resize(390)
    expect(row(web, long).get_by_role("cell").first).to_be_in_viewport(ratio=0.9)
    expect(web.button("Rollout actions")).to_be_in_viewport(ratio=1)
    id = web.page.url.rpartition("/")[2]
    assert f"\n## {long}\n" in web.server.api(f"/rollouts/{id}/report")["markdown"]
    assert f"| box1, {long} |" in site.command("report", id, "--short", home=web.server.home)[1]


def test_preflight_asks_for_the_key_and_the_password_and_no_secret_is_kept(open_tab, site, sudo_sshd):
    config = sudo_sshd.write_config(site.folder / "ssh", first=f"UserKnownHostsFile {site.folder}/known")
    secrets = {"token": "s3cr3t-Typed-here", "db_password": "qz7"}
    site.book(
        step("Use it", 'echo "$token $db_password" > got; echo "$token"; sudo true'), token=None, db_password="changeme"
    )
    with Server(site.home, "--ssh-config", config) as server:
        web, heard = open_tab(server), []
        web.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: heard.append(frame)))
        show(web, "apply")
        web.page.get_by_label("Runbook", exact=True).fill(site.runbook.read_text())
        web.page.get_by_label("sudoer", exact=True).check()
        for name, value in secrets.items():
            expect(web.page.get_by_label(name, exact=True)).to_have_attribute("type", "password")
            web.page.get_by_label(name, exact=True).fill(value)
        web.press("Try the hosts")
        expect(web.question).to_contain_text("SHA256:")
        web.question.get_by_role("button").first.click()
        web.page.get_by_label("Password", exact=True).fill(PASSWORD)
        web.page.keyboard.press("Enter")
        web.press("Confirm")
        expect_status(web, "Not proved")
        heard.append(web.page.evaluate("JSON.stringify([sessionStorage, localStorage])"))
    assert (sudo_sshd.home_of("sudoer") / "got").read_text().split() == list(secrets.values())
    heard += [server.log, *(file.read_text(errors="replace") for file in site.home.rglob("*.*") if file.is_file())]
    kept = "".join(heard)
    assert "token = (secret)" in kept and "SQLite format" in kept
    assert [secret for secret in (*secrets.values(), PASSWORD) if secret in kept] == []


def test_it_is_stopped_and_resumed_goes_on_without_the_page_and_stops_with_the_server(open_tab, site, sshd):
    site.hosts(2, sshd).book(step("Wait", f"echo $$ > pid; {gated('waits')}"), RESTART)
    with Server(site.home, "--ssh-config", sshd.config) as server:
        web, id = open_tab(server), server.api("/rollouts", request_for(site))["id"]
        show(web, f"rollouts/{id}")
        web.press("Confirm")
        wait_for(lambda: site.runs("waits") == [1, 0])
        web.press("Stop")
        expect_status(web, "Interrupted")
        web.press("Resume")
        web.press("Confirm")
        expect(web.question).to_contain_text("box1: this command was cut short earlier")
        expect(web.question.get_by_role("button")).to_have_text(["Allow", "It ran; go on", "Deny"])
        web.press("Allow")
        expect_status(web, "Running")
        web.page.goto("about:blank")
        wait_for(lambda: site.runs("waits") == [2, 0])
        show(web, f"rollouts/{id}")
        expect(row(web, "box1").get_by_role("cell").nth(1)).to_have_text("running")
        server.stop(signal.SIGINT)
        assert server.log == ""
        command = Path("/proc", site.path("box1", "pid").read_text().strip(), "cmdline")
        assert not command.exists() or command.read_text() == ""
        assert "1 interrupted" in site.command("show", id)[1]

        server.start()
        show(web, f"rollouts/{id}")
        assert site.runs("restarts") == [0, 0]
        for name in ("Resume", "Confirm", "It ran; go on"):
            web.press(name)
        wait_for(lambda: site.runs("waits") == [2, 1])
        server.stop(signal.SIGKILL)
        site.open_gate()
        server.start()
        show(web, f"rollouts/{id}")
        expect_status(web, "Interrupted")
        expect(row(web, "box2").get_by_role("cell").nth(1)).to_have_text("failed")
        assert site.runs("restarts") == [1, 0]


def test_one_started_in_a_terminal_is_watched(web, site, sshd):
    site.hosts(2, sshd).book(step("Wait", gated("waits")))
    site.runbook.write_text(site.runbook.read_text().replace("Move the app", "From a terminal"))
    site.start(*site.apply_arguments, "--yes", home=web.server.home)
    web.visit()
    web.page.get_by_role("link", name="From a terminal").click()
    expect(row(web, "box1")).to_contain_text("running")
    expect(web.page.get_by_text("Another process is driving this rollout")).to_be_visible()
    expect(web.page.get_by_role("button", name=re.compile("Stop|Resume|Undo"))).to_have_count(0)
    site.open_gate()
    expect_status(web, "Not proved")
    expect(row(web, "box2")).to_contain_text("changed")


def test_a_thousand_hosts_draw_only_the_rows_in_view(web, site):
    # The secret's question holds the rollout before any connection.
    site.book(set_port_naming("token"), RESTART, token=None)
    typed = "".join(f"h{number} ansible_connection=local\n" for number in range(1, 1001))
    id = web.server.api("/rollouts", request_for(site, hosts={"typed": typed}))["id"]
    show(web, f"rollouts/{id}")
    grid = web.page.get_by_role("table")
    expect(grid).to_have_attribute("aria-rowcount", "1001")
    grid.press("End")
    expect(row(web, "h1000")).to_be_in_viewport()
    assert grid.get_by_role("row").count() < 60
    web.page.get_by_label("Filter by name").fill("h77")
    expect(grid.get_by_role("rowheader")).to_have_text(["h77", *(f"h77{digit}" for digit in range(10))])
    web.press("Cancel")
    expect(web.alert).to_contain_text("The secret token was given no value")
    web.pick("Rollout actions", "Delete rollout")
    web.press("Delete rollout")
    expect(web.button("Try the hosts")).to_be_visible()
    assert web.server.request(f"/api/rollouts/{id}")[0] == 404


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"hosts": {}}, "Choose hosts"),
        ({"hosts": {"typed": "box1\nbox2 box3"}}, "Typed hosts, line 2: a line holds one host"),
        ({"hosts": {"file": upload("h.txt", "box1\0")}}, "h.txt is binary"),
        ({"hosts": {"file": upload("h.txt", "box1 token=hush1\nbox2 token=hush2")}}, "different values by host"),
        ({"runbook": {"text": "surefoot: 1\ngoal: [\n"}}, "Runbook, line "),
        ({"runbook": {"text": "#" * 1_100_000}}, "Runbook is too large"),
        ({"variables": {"tokn": "hush"}}, "The nearest is token"),
        ({"variables": {"token": ["hush"]}}, "body.variables.token"),
        ({"canary": -1}, "a whole number, 0 or more"),
    ],
)
def test_bad_input_starts_nothing_and_repeats_no_secret(server, site, wrong, message):
    site.book(set_port_naming("token"), token=None).names = ["box1"]
    before = len(server.api("/rollouts"))
    status, _, text = server.request("/api/rollouts", request_for(site, **wrong))
    assert (status, "hush" in text, len(server.api("/rollouts"))) == (400, False, before)
    assert message in json.loads(text)["message"]


def test_every_word_that_the_rollout_pages_ask_for_is_in_the_catalogue():
    source = "".join(file.read_text() for file in (ROOT / "ui/src").rglob("*.vue"))
    asked = set(re.findall(r"""["']rollouts\.(\w+)["'][,)]""", source))
    assert len(asked) > 30
    assert asked - set(catalogue("rollouts")) == set()


def test_a_row_shows_its_transfer_until_it_is_stopped(web, site, sshd):
    site.hosts(1, sshd).book(step("Fetch", {"download": {"from": "dump", "to": str(site.folder / "got")}}))
    with site.path("box1", "dump").open("wb") as dump:
        dump.truncate(3 * 10**9)
    show(web, f"rollouts/{web.server.api('/rollouts', request_for(site))['id']}")
    web.press("Confirm")
    bar = row(web, "box1").get_by_role("progressbar", name="/3,000 MB · Downloading")
    expect(bar).to_be_visible()
    web.press("Stop")
    expect(row(web, "box1")).to_contain_text("interrupted")
    expect(bar).to_have_count(0)
