"""A real `surefoot web` process, and its page in Chromium."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from playwright.sync_api import expect

from tests.support.harness import propose, touching

ROOT = Path(__file__).parents[2]
SUREFOOT = str(Path(sys.executable).with_name("surefoot"))
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# The same engine, with no browser window to build for each test.
HEADLESS_SHELL = shutil.which("chromium-headless-shell") or CHROMIUM
THREE_STEPS = propose(touching("a"), touching("b"), touching("c"))
HASTY = """
from surefoot.cli import main
from surefoot.engine import steps
from surefoot.engine.context import silence
steps.CHECK_PATIENCE, silence.REMINDER_SECONDS = 0.2, 1
main()
"""
"""The program, with two of its waits cut short."""

expect.set_options(timeout=20_000)


def environment(home, **more):
    dropped = re.compile("^SUREFOOT_(?!VITALS|BEFORE_IMAGES|LOCKOUT_TIMER)|_API_KEY$")
    inherited = {name: value for name, value in os.environ.items() if not dropped.search(name)}
    own = {"SUREFOOT_HOME": str(home), "LC_ALL": "C.UTF-8", "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
    return {name: value for name, value in (inherited | own | more).items() if value is not None}


class Server:
    def __init__(self, home, *options, hasty=True, **variables):
        self.home, self._options, self.env = home, options, environment(home, **variables)
        self.port, self._program = 0, [sys.executable, "-c", HASTY] if hasty else [SUREFOOT]

    def start(self):
        """A second start takes the same port."""
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [*self._program, "web", "--no-open", "--port", str(self.port), *map(str, self._options)]
        self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, stderr=self._log, text=True)
        found = re.search(r"(http://127\.0\.0\.1:(\d+))/\?token=(\S+)$", self.process.stdout.readline())
        assert found, self.log
        self.url, self.origin, self.port, self.token = found[0], found[1], int(found[2]), found[3]
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.communicate(timeout=30)[0]

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.stop()

    def request(self, path, body=None, *, method=None, headers=None):
        """The status, the headers and the text."""
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent = urllib.request.Request(self.origin + path, data, {"Content-Type": "application/json", **headers})
        sent.method = method or sent.get_method()
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()

    def api(self, path, body=None, **options):
        status, _, text = self.request(f"/api{path}", body, **options)
        assert status < 300, text
        return json.loads(text or "null")

    def begin(self, text, host="local", **details):
        """Starts a session without the page, and returns its id."""
        id = self.api("/sessions", {"host": host, **details})["id"]
        self.api(f"/sessions/{id}/messages", {"text": text})
        return id


def launch(playwright, program=CHROMIUM):
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=program, args=quiet)


class Workbench:
    """One tab. `faults` collects script errors, policy violations and requests that leave the server."""

    def __init__(self, browser, server, model=None, folder=None, **context):
        self.server, self.model, self.folder, self.faults = server, model, folder, []
        self.page = page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}, "locale": "en", **context})
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda sent: self.server.origin in sent.url or self.faults.append(sent.url))
        self.message = page.locator("#message")
        self.panel = page.locator("section[data-status]")
        self.question = page.locator(".question")
        self.changes = page.get_by_role("region", name="Changes", exact=True)
        self.replies = page.locator("article")
        self.answer = self.replies.last.locator(".answer")
        self.verdict = page.locator("[data-verdict]")
        self.undone = page.get_by_role("group", name="Result of the undo").last
        self.timer = page.get_by_role("group", name="Lock-out timer")
        self.alert = page.get_by_role("alert")

    def visit(self, route=""):
        self.page.goto(f"{self.server.url}#/{route}")
        self.message.wait_for()

    def start(self, *turns, text="Do the job", host="box", **details):
        self.model.add(*turns)
        self.id = self.server.begin(text, host, **{"cwd": str(self.folder), **details})
        self.visit(f"sessions/{self.id}")

    def compose(self, *turns, host="box"):
        """The form for a new session, filled in."""
        self.model.add(*turns)
        self.visit(f"new/{host}")
        if host != "none":
            self.page.get_by_label("Working folder").fill(str(self.folder))

    def send(self, text):
        self.message.fill(text)
        self.message.press("Enter")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def pick(self, menu, item):
        self.page.get_by_role("button", name=menu).click()
        self.page.get_by_role("menu").get_by_text(item).click()

    def expect_steps(self, *standings):
        rows = self.panel.locator("[data-standing]")
        for index, standing in enumerate(standings):
            expect(rows.nth(index)).to_have_attribute("data-standing", standing)
        expect(rows).to_have_count(len(standings))

    def expect_answer(self, text):
        expect(self.answer).to_have_text(text)
        expect(self.replies.last).to_have_attribute("data-state", "ended")

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 900 if width > 900 else 700})

    def is_cut(self, texts):
        return texts.evaluate_all("all => all.length ? all.some(each => each.scrollWidth > each.clientWidth) : null")

    @property
    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def told(self, request=-1):
        """The messages of a model request, as one text."""
        return json.dumps(self.model.requests[request]["messages"], ensure_ascii=False)

    def serious_issues(self):
        """What axe finds in both themes."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((ROOT / "ui/node_modules/axe-core/axe.min.js").read_text() + ";0")
        found = []
        for theme, rules in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
            self.page.emulate_media(color_scheme=theme, reduced_motion="reduce")
            expect(self.page.locator("html")).to_have_attribute("data-theme", theme)
            result = self.page.evaluate(
                "more => axe.run({preload: false, resultTypes: ['violations'], ...more})", rules
            )
            serious = [each for each in result["violations"] if each["impact"] in ("serious", "critical")]
            found += [
                (theme, each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]
            ]
        return found
