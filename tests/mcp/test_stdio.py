"""The real `surefoot mcp`: a 502 on a real server, and clients that leave. SUREFOOT_ALL_CLIENTS=1 runs all."""

import asyncio
import os
import signal

import pytest
from playwright.async_api import async_playwright

from surefoot.web import STATIC
from tests.cli.executable import Executable, answer
from tests.mcp.kit import THREE, Person, in_process, over_stdio, speak
from tests.support.harness import follow, step, touching, until
from tests.support.model_server import ModelServer
from tests.support.servers import PASSWORD
from tests.web.workbench import CHROMIUM, HEADLESS_SHELL, Server, launch

SITE = "/etc/nginx/conf.d/checkout.conf"
BROKEN = """server { listen 127.0.0.1:8701; location / { return 200 "checkout\\n"; } }
server { listen 127.0.0.1:8700; location / { proxy_pass http://127.0.0.1:8709; } }
"""
FETCH = "curl -fsS http://127.0.0.1:8700/"
STATUS = "curl -s -o /dev/null -w '%{http_code}' http://127.0.0.1:8700/"
MEND = {
    "goal": "Mend the checkout's 502",
    "proof": FETCH,
    "steps": [
        {
            "title": "Point nginx at the right port",
            "actions": [{"edit": {"path": SITE, "old_text": ":8709", "new_text": ":8701", "sudo": True}}],
            "check": f"! grep -q 8709 {SITE}",
        },
        step("Reload nginx", "sudo nginx -t", "sudo systemctl reload nginx", check=FETCH),
    ],
}
wide = pytest.mark.skipif(not os.environ.get("SUREFOOT_ALL_CLIENTS"), reason="needs SUREFOOT_ALL_CLIENTS")
WATCHING = {"SUREFOOT_VITALS": "on"}


@pytest.fixture
def surefoot(bench):
    with ModelServer() as server:
        executable = Executable(bench.home, bench.work, server)
        executable.env = {name: value for name, value in executable.env.items() if name not in server.env}
        yield executable
        executable.close()
    assert server.requests == []


@pytest.fixture
def shop(shared_server, bench):
    bench.home.mkdir(exist_ok=True)
    (bench.home / "config.toml").write_text("hold = 0\n")
    shared_server.write(SITE, BROKEN)
    shared_server.sh("systemctl reset-failed nginx; systemctl restart nginx")
    yield shared_server
    shared_server.sh(f"rm -f {SITE}; systemctl reload nginx")


def serving(bench, shop, **options):
    return over_stdio(bench.home, "--host", "web", "--ssh-config", shop.config, **options, **WATCHING)


async def diagnose(agent):
    assert (await agent.run(STATUS)).endswith("502")
    assert "proxy_pass http://127.0.0.1:8709" in await agent("read_file", path=SITE)
    listening = await agent.run("ss -ltn")
    assert ":8701" in listening and ":8709" not in listening


async def assert_proved(agent, shop):
    told = "\n".join(agent.results)
    assert "Verdict: proved" in told and f"changed {SITE}" in told
    assert shop.sh(FETCH) == "checkout\n"
    report = await agent("report")
    assert all(text in report for text in ("Mend the checkout's 502", "Proved", "sudo systemctl reload nginx"))


@pytest.mark.parametrize("era", ["legacy", pytest.param("auto", marks=wide)])
async def test_a_502_is_mended_and_undone_by_forms(bench, shop, era):
    person = Person("confirm_and_allow", "undo")
    async with serving(bench, shop, person=person, era=era) as agent:
        await diagnose(agent)
        await agent("propose_plan", **MEND)
        await assert_proved(agent, shop)
        await agent("undo")
    assert shop.sh(f"cat {SITE}") == BROKEN
    assert "+:8701" in person.forms[0].message and SITE in person.forms[1].message


async def test_a_502_is_mended_and_undone_in_the_terminal(bench, shop, surefoot):
    async with serving(bench, shop) as agent:
        await diagnose(agent)
        await agent("propose_plan", **MEND)
        terminal = surefoot.terminal("resume", agent.id, env=WATCHING)
        terminal.expect("Reload nginx", "Confirm and allow", "»")
        terminal.press("a\r")
        terminal.expect("Proved", "next question")
        await agent("wait")
        await assert_proved(agent, shop)

        await agent.run("touch later")  # The terminal stays for what follows.
        terminal.expect("touch later", "Deny", "»")
        terminal.press("n\r")
        terminal.reply("Note", "Not now")
        terminal.expect("next question")
        terminal.press("\x03")
        assert terminal.finish() == 130
        assert "Denied by the user: Not now" in await agent.until("Verdict")

        assert f"surefoot undo {agent.id}" in await agent("undo")
        terminal = surefoot.terminal("undo", agent.id, env=WATCHING)
        terminal.expect("on web?", SITE, "»")
        terminal.press("y\r")
        assert terminal.finish() == 0
        assert SITE in await agent("wait")
    assert shop.sh(f"cat {SITE}") == BROKEN


@pytest.mark.skipif(not (CHROMIUM and (STATIC / "index.html").exists()), reason="needs Chromium and the page")
async def test_a_502_is_mended_and_undone_on_the_page(bench, shop):
    with Server(bench.home, hasty=False, **WATCHING) as web:  # nginx reloads a moment after its command ends.
        async with serving(bench, shop) as agent, async_playwright() as playwright:
            await diagnose(agent)
            await agent("propose_plan", **MEND)
            page = await (await launch(playwright, HEADLESS_SHELL)).new_page(locale="en")
            await page.goto(f"{web.url}#/sessions/{agent.id}")
            await page.get_by_role("button", name="Confirm and allow").wait_for()
            await page.get_by_role("button", name="Confirm and allow").click()
            await agent.until("Verdict")
            await assert_proved(agent, shop)
            await agent("undo")
            await page.get_by_role("button", name="Undo").first.click()
            await page.locator(".question").get_by_role("button", name="Undo", exact=True).click()
            await agent.until(SITE)
    assert shop.sh(f"cat {SITE}") == BROKEN and web.token not in str(agent.results)


async def test_a_piped_answer_and_yes_are_refused(bench, surefoot):
    async with in_process(bench, permission="full") as agent:
        await agent("write_file", path="note", content="hello\n")
        await agent("propose_plan", **THREE)
        piped = answer({"id": agent.session.state.question.id}, "confirm_and_allow")
    for command, flag in (("resume", "--json"), ("undo", "--yes"), ("forget", "--yes")):
        done = surefoot(command, agent.id, flag, input=piped)
        assert done.returncode == 2 and "A person must answer" in done.stdout + done.stderr
    assert bench.files == ["note"]


@pytest.mark.parametrize("how", ["closes its pipes", pytest.param(signal.SIGTERM, marks=wide), signal.SIGKILL])
async def test_a_client_that_leaves_in_mid_change_loses_nothing(bench, surefoot, how):
    process = surefoot.start("mcp", "--permission", "full")
    speak(process, "propose_command", command="echo run >>ran; until [ -e go ]; do sleep 0.05; done; touch whole")
    await until(lambda: bench.files == ["ran"])
    if isinstance(how, str):
        process.stdout.close(), process.stdin.close()
    else:
        process.send_signal(how)
    await asyncio.sleep(0.2)
    (bench.work / "go").touch()
    assert process.wait(20) == {signal.SIGTERM: 130, signal.SIGKILL: -9}.get(how, 0)
    assert how == signal.SIGKILL or process.stderr.read() == ""
    await until(lambda: "whole" in bench.files)
    (entry,) = bench.start().app.sessions()
    assert (entry.title, entry.status) == ("bare (MCP)", "interrupted" if how == signal.SIGKILL else "finished")
    session = bench.app.open(entry.id)
    await follow(session, session.resume())
    assert [(change.subject[-11:], change.state) for change in session.state.ledger] == [("touch whole", "made")]
    assert (bench.work / "ran").read_text() == "run\n"


@wide
async def test_a_plan_whose_client_is_killed_in_mid_step_is_taken_up_again(bench):
    """The SDK's client ends a server that is still at work with SIGKILL."""
    gated = step("Slow", "echo run >>ran; until [ -e go ]; do sleep 0.05; done; touch b", check="test -e b")
    options = ("--cwd", bench.work, "--patience", 1)
    async with over_stdio(bench.home, *options, person=Person("confirm", "allow", "allow")) as agent:
        await agent("propose_plan", steps=[touching("a"), gated, touching("c")])
        await agent.until("Still working on: echo run")
    (bench.work / "go").touch()
    await until(lambda: "b" in bench.files)
    (entry,) = bench.start().app.sessions()
    async with over_stdio(bench.home, "--session", entry.id) as agent:
        assert "2. [failed] Slow" in await agent("wait") and "c" not in bench.files
        session = bench.app.open(entry.id)
        await follow(session, session.resume(), ["it_ran", "allow"])
        assert "3. [done, verified] Make c" in await agent("wait")
    assert (bench.work / "ran").read_text() == "run\n"


async def test_a_terminal_that_stays_asks_for_the_password_once_and_redacts_it(bench, shared_server, surefoot):
    place = {"host": "web-pw", "ssh_config": shared_server.config}
    async with in_process(bench, place=place, permission="full") as agent:
        await agent.run("sudo id -u")
        terminal = surefoot.terminal("resume", agent.id)
        terminal.expect("assword", "»")
        terminal.press(PASSWORD + "\r")
        terminal.expect("next question")
        await agent.until("Exit code 0")
        assert "\nroot" in await agent.run("sudo id -un")
        assert "[REDACTED" in await agent.run(f"echo {PASSWORD[::-1]} | rev")
    assert PASSWORD not in str(agent.results) + terminal.text


async def test_after_a_kill_the_command_is_waited_for_and_a_repeat_is_marked(bench, surefoot):
    gated = step("Slow", "echo run >>ran; until [ -e go ]; do sleep 0.05; done", check="test -e go")
    async with in_process(bench) as agent:
        await agent("propose_plan", steps=[gated, touching("b"), touching("c")])
    terminal = surefoot.terminal("resume", agent.id)
    terminal.expect("Confirm and allow", "»")
    terminal.press("a\r")
    await until(lambda: bench.files == ["ran"])
    terminal.process.kill()
    await until(lambda: not bench.start().app.is_live(agent.id))
    person = Person("later", "discard")
    async with in_process(bench, person, id=agent.id, patience=0.5) as agent:
        assert "Still working on: echo run" in await agent("wait")
        (bench.work / "go").touch()
        await agent.until("ran to its end all the same, with exit code 0")
        await agent("wait")
        await agent("propose_plan", steps=[gated])
        await until(lambda: not person.answers)
    assert "with exit code 0. A retry runs it again" in person.forms[0].message
    assert "has already run in this plan" in person.forms[1].message
