import json
import shutil
import signal
import subprocess

from tests.secrets.kit import on_disk
from tests.support.harness import propose, run, step, touching
from tests.support.script import call, fail, hang, say

CTRL_C, CTRL_D, CLEAR = "\x03", "\x04", "\x15"


def test_a_draft_is_edited_and_runs(surefoot, server):
    first = touching("a") | {"detail": "Folded away"}
    failing = step("Make d", "touch d", check="touch e; false")
    server.add(propose(first, touching("b"), touching("c"), failing), "Did b.", "Retried.", "Added.", "All **done**.")
    chat = surefoot.terminal()
    chat.say("/plan Make files")
    chat.expect("$ touch a", "(reversible)", "check test -e a", "not provably read-only")
    assert "Folded away" not in chat.text
    chat.reply("[d] Details", "d")
    chat.reply("Folded away", "e")
    chat.reply("[Enter] Done", "t 1")
    chat.reply("Title", CLEAR + "First")
    chat.reply("Keep them?", "y")
    chat.reply("[Enter] Done", "t2")
    chat.reply("Title", CLEAR + "Second")
    chat.reply("Keep them?", "n")
    for edit in ("r 9", "r 3", "m 2 1", "c 2"):
        chat.reply("[Enter] Done", edit)
    chat.reply("Check (empty", CLEAR + "test -f a")
    chat.reply("[Enter] Done", "+ Last of all, give that user the new password Tulip42rain today")
    chat.reply("Check (empty", "true # password=Fern81moss")
    chat.reply("[Enter] Done", "")
    chat.reply("[e] Edit", "a")
    chat.reply("No name can replace", "e")
    chat.reply("[Enter] Done", "c 4")
    chat.reply("Check (empty", CLEAR)
    chat.reply("[Enter] Done", "")
    chat.reply("[e] Edit", "a")
    chat.reply("[c] Change the check", "c")
    chat.reply("Check (empty", CLEAR + "test -e d")
    chat.expect("All done.", "✓✓ 2. First · verified", "1 verified, 1 worked, 2 claimed", " out")
    chat.say("/quit")

    assert chat.finish() == 0
    assert "Only steps 1 to 4" in chat.text
    steps = [(each["title"], each["check"]) for each in surefoot.shown()["plan"]["steps"]]
    last = "Last of all, give that user the new password ${{ …"
    assert steps == [("Second", None), ("First", "test -f a"), ("Make d", "test -e d"), (last, None)]
    assert "Tuli" not in on_disk(surefoot.home)
    assert sorted(path.name for path in surefoot.work.iterdir()) == ["a", "d", "e"]


def test_the_proof_and_the_marks_are_edited_and_the_verdict_comes_last(surefoot, server):
    steps = [touching("a"), touching("b") | {"stops": ["cron"]}, step("Back", "rm a")]
    server.add(call("propose_plan", steps=steps, proof="test -d ."), "All went well!")
    terminal = surefoot.terminal("run", "Make files")
    terminal.expect("proof test -d .", "(holds already)", "stops on purpose: cron")
    terminal.reply("[e] Edit", "e")
    terminal.reply("[Enter] Done", "p")
    terminal.reply("Proof (empty", CLEAR + "rm b")
    terminal.reply("provably read-only", "p")
    terminal.reply("Proof (empty", CLEAR + "test -e c")
    terminal.reply("[Enter] Done", "k 1")
    terminal.reply("temporary: its check", "")
    terminal.reply("[e] Edit", "a")
    terminal.expect("the server is not as it should be", "✗ The proof fails.")
    terminal.reply("[s] Accept as it is", "s")

    assert terminal.finish() == 0
    assert "Change the check and retry" not in terminal.text
    ending = "?  Not proved.\n   The proof fails.\n   The user accepted this.\n"
    shown = surefoot.shown()
    assert terminal.text.endswith(ending) and surefoot("show", shown["id"]).stdout.endswith(ending)
    assert (shown["verdict"], shown["plan"]["proof"]) == ("unproved", "test -e c")
    assert [(s["temporary"], s["stops"]) for s in shown["plan"]["steps"]] == [
        (True, []),
        (False, ["cron"]),
        (False, []),
    ]
    assert "  not proved  " in surefoot("sessions").stdout


def test_typing_ahead_answers_nothing_and_hostile_text_stays_text(surefoot, server):
    hostile = "\x1b]8;;http://a.test\x07x\x1b[2J [bold]y[/bold] <b>z</b>"
    write = call("write_file", path="f", content="line\u202e\n")
    server.add(say(hostile, run("echo reading; sleep 0.5")), write, "Fine.", hang("Thinking"))
    chat = surefoot.terminal()
    chat.say("Go\ry\ry")
    chat.expect("│ reading")
    chat.press("y\r\ry\r")
    chat.reply("+line\\u202e", "")
    chat.reply("Type one of", "n")
    chat.reply("Note for the model", "not today")
    chat.expect("Fine.")
    chat.say("/etc/hosts looks odd\\\r\x1b[200~two\nthree\x1b[201~")
    chat.expect("Thinking")
    chat.press(CTRL_C)
    chat.expect("stopped by the user", "\n\n›")
    chat.press(CTRL_D)

    assert chat.finish() == 0
    assert not (surefoot.work / "f").exists()
    assert "not today" in json.dumps(server.requests[2])
    assert server.requests[3]["messages"][-1]["content"] == "/etc/hosts looks odd\ntwo\nthree"
    assert "[bold]y[/bold] <b>z</b>" in chat.text
    assert not any(sequence in chat.raw for sequence in ("\x1b]8", "\x1b[2J", "\u202e"))

    history = surefoot.home / "history.jsonl"
    assert history.stat().st_mode & 0o777 == 0o600 and "looks odd" in history.read_text()
    surefoot("forget", surefoot.shown()["id"], "--yes")
    assert history.read_text() == ""


def test_an_unsent_message_comes_back_with_its_attachment(surefoot, server):
    server.add(fail(401, "Incorrect API key"), call("remember", fact="端口是 81"), "好的。")
    (surefoot.work / "my notes").write_text("attached words")
    chat = surefoot.terminal(env={"SUREFOOT_LANGUAGE": "zh"})
    chat.say("/attach 'my notes'")
    chat.say("/permission readonly")
    chat.say("记住端口")
    chat.expect("密钥被拒绝", "› 记住端口")
    chat.press("\r")
    chat.expect("已记住：端口是 81", "好的。")
    chat.say("/memory delete 1")
    chat.expect("已从 local 的记忆中删除")
    chat.say("/help")
    chat.expect("/undo", "\n\n›")
    chat.process.send_signal(signal.SIGTERM)

    assert chat.finish() == 130
    sent = json.dumps(server.requests[1], ensure_ascii=False)
    assert (sent.count("记住端口"), sent.count("attached words")) == (1, 1)
    assert surefoot.shown()["permission"] == "readonly"


async def test_resume_asks_again_and_stays_for_a_chat(surefoot, bench):
    await bench.start(propose(step("Wait", "echo started; sleep 60"), touching("b"), touching("c"))).send("Old words")
    chat = surefoot.terminal("resume", bench.session.id)
    chat.expect("› Old words", "[e] Edit", "»")
    chat.press(CTRL_C)
    chat.say("Something else")
    chat.expect("Not sent", "› Something else")
    chat.press(CLEAR + "/resume\r")
    chat.reply("[e] Edit", "a")
    chat.expect("│ started")
    chat.press(CTRL_D)
    assert chat.finish() == 130
    assert f"surefoot resume {bench.session.id}" in chat.text
    assert bench.app.look(bench.session.id).question.kind == "step_failed"


async def test_a_question_that_settles_itself_goes_away(surefoot, bench):
    slow = {"title": "Slow", "actions": [{"run": "until test -e go; do sleep 0.05; done; touch a", "timeout": 0.1}]}
    await bench.start(propose(slow, touching("b"), touching("c"))).send()
    chat = surefoot.terminal("resume", bench.session.id)
    chat.reply("[e] Edit", "y")
    chat.reply("[n] Deny", "y")
    chat.expect("[k] Kill it", "»")
    (bench.work / "go").touch()
    chat.expect("1. Slow · worked", "$ touch b", "»")
    chat.press(CTRL_D)
    assert (chat.finish(), bench.files) == (130, ["a", "go"])


def test_a_passphrase_is_never_shown(surefoot, server, sshd, tmp_path):

    key = shutil.copy(sshd.key, tmp_path / "key")
    subprocess.run(["ssh-keygen", "-q", "-p", "-a1", "-P", "", "-N", "open sesame", "-f", key], check=True)
    config = tmp_path / "config"
    sshd.write_config(config)
    config.write_text(config.read_text().replace(str(sshd.key), str(key)))
    server.add("Connected.")
    terminal = surefoot.terminal("run", "Hello", "--host", "box", "--ssh-config", str(config))
    terminal.reply("Password", "open sesame")
    assert terminal.finish() == 0
    assert "Connected." in terminal.text and "sesame" not in terminal.text


def test_the_first_run_offers_models_and_saves_the_pick(surefoot, server):
    server.pages["/api/tags"] = {"models": [{"name": "tiny"}]}
    chat = surefoot.terminal(env={"SUREFOOT_MODEL": "", "SUREFOOT_BASE_URL": "", "SUREFOOT_API_KEY": ""})
    chat.reply("[1] ollama:tiny", "1")
    chat.expect("Surefoot local", "ollama:tiny")
    chat.say("/quit")
    assert chat.finish() == 0
    assert (surefoot.home / "config.toml").read_text() == 'model = "ollama:tiny"\n'


def test_a_bad_option_ends_the_chat_before_a_message_is_typed(surefoot):
    chat = surefoot.terminal("--cwd", "absent")
    assert chat.finish() == 2
    assert "absent does not exist" in chat.text


def test_a_rollout_asks_in_a_terminal_and_ends_with_its_grid(surefoot):
    steps = [{"title": "Make a", "actions": [{"run": 'test -n "$key" && touch a'}], "check": "test -e a"}]
    book = {"surefoot": 1, "goal": "Make files", "vars": {"key": None}, "steps": steps}
    (surefoot.work / "book.yaml").write_text(json.dumps(book))
    apply = ("apply", "book.yaml", "--host", "local")

    stopped = surefoot.terminal(*apply)
    stopped.expect("key", "»")
    stopped.press("\x03")
    assert (stopped.finish(), (surefoot.work / "a").exists()) == (130, False)

    terminal = surefoot.terminal(*apply)
    terminal.reply("key", "k3y-0f-the-site")
    terminal.reply("touch a", "y")
    terminal.expect("1 changed")
    assert (terminal.finish(), (surefoot.work / "a").exists()) == (0, True)
    assert "k3y-0f-the-site" not in terminal.text


def test_the_expected_result_is_shown_until_the_draft_is_edited_and_ends_a_proved_run(surefoot, server):
    def plan(*names):
        return call("propose_plan", steps=list(map(touching, names)), proof="test -e b", summary="All there\x1b[2J.")

    server.add(plan("a", "b"), plan("c", "d"), "Only d.")
    chat = surefoot.terminal()
    chat.say("Make files")
    chat.expect("Expected result: All there")
    chat.reply("[e] Edit", "a")
    chat.expect("ran as proposed", "All there", "Proved.")
    chat.say("And two more")
    chat.reply("[e] Edit", "e")
    chat.reply("[Enter] Done", "r 1")
    chat.expect("1. Make d")
    chat.reply("[Enter] Done", "")
    chat.reply("[e] Edit", "a")
    chat.expect("Only d.", "Proved.")
    assert "Expected result" not in chat.text.partition("r 1")[2] and "there\x1b[2J" not in chat.raw
