"""Messages, the input, the terminal, and text that must stay text."""

import re
import socket
import subprocess

from playwright.sync_api import expect

from tests.support.harness import run
from tests.support.script import call, hang, say
from tests.web.workbench import SUREFOOT, THREE_STEPS, launch

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)


def test_a_run_goes_on_without_the_page_and_a_reload_shows_the_text_so_far(web):
    web.start(hang("The words so far"), host="none")
    expect(web.answer).to_have_text("The words so far")
    web.page.goto("about:blank")
    web.visit(f"sessions/{web.id}")
    expect(web.answer).to_have_text("The words so far")
    expect(web.replies.locator(".elapsed")).to_have_text(re.compile(r"^Working·[1-9]\d*s$"))
    expect(web.replies).to_contain_text("Waiting for the model scripted, which has shown nothing for over")
    web.press("Attach or plan")
    expect(web.page.get_by_role("menuitemcheckbox", name="Plan mode")).to_be_disabled()
    web.page.keyboard.press("ControlOrMeta+.")
    expect(web.replies).to_have_attribute("data-state", "ended")


def test_enter_during_composition_does_not_send(web):
    web.compose("你好！", host="none")
    keyboard = web.page.context.new_cdp_session(web.page)
    web.message.focus()
    keyboard.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    keyboard.send("Input.insertText", {"text": "你好"})
    web.message.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # Safari's order of events
    web.message.press("Shift+Enter")
    web.page.keyboard.type("again")
    web.message.press("Enter")
    web.expect_answer("你好！")
    expect(web.replies.locator(".bubble")).to_have_text("你好 again")


def test_copy_edit_and_regenerate(web):
    web.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    web.start("**One**", "Two", "Three", "Four", host="none", text="First", permission="full")
    web.expect_answer("One")
    web.button("Copy").last.click()
    expect(web.button("Copied")).to_be_visible()
    assert web.page.evaluate("navigator.clipboard.readText()") == "**One**"
    web.send("Second")
    web.expect_answer("Two")
    web.button("Regenerate").last.click()
    expect(web.page.get_by_role("dialog")).to_contain_text("run again without asking")
    assert len(web.model.requests) == 2
    web.page.get_by_role("dialog").get_by_role("button", name="Regenerate").click()
    web.expect_answer("Three")
    expect(web.replies).to_have_count(2)
    web.button("Edit").first.click()
    web.page.get_by_role("textbox", name="Edit").fill("Better")
    web.page.get_by_role("link", name="New session").click()
    web.page.go_back()
    expect(web.page.get_by_role("textbox", name="Edit")).to_have_value("Better")
    web.page.reload()
    web.page.get_by_role("textbox", name="Edit").press("Enter")
    web.expect_answer("Four")
    web.page.reload()
    expect(web.replies.locator(".bubble")).to_have_text(["Better"])
    assert "First" not in web.told()


def test_the_form_for_a_new_session_stays_as_it_was_left(web):
    def expect_it_as_left():
        expect(web.page.get_by_label("Host", exact=True)).to_have_value("box2")
        expect(web.page.get_by_label("Working folder")).to_have_value(str(web.folder))
        for name in ("Permission: Read only", "Remove Plan mode", "Remove .env"):
            expect(web.button(name)).to_be_visible()
        expect(web.message).to_have_value("Tidy up")

    web.compose(THREE_STEPS, host="box1")
    web.page.get_by_label("Host", exact=True).fill("box2")
    web.page.get_by_label("Working folder").fill(str(web.folder))
    web.pick("Permission", "Every change is refused")
    web.pick("Attach or plan", "Plan mode")
    secret = {"name": ".env", "mimeType": "text/plain", "buffer": b"DB_PASSWORD=tulip-42-rain"}
    web.page.locator("input[type=file]").set_input_files(secret)
    web.press("Preview .env")
    expect(web.page.get_by_role("dialog")).to_contain_text("DB_PASSWORD=[REDACTED")
    web.page.keyboard.press("Escape")
    web.message.fill("Tidy up")
    web.page.get_by_role("link", name="New rollout").click()
    expect(web.button("Try the hosts")).to_be_visible()
    web.page.go_back()
    expect_it_as_left()
    web.page.get_by_role("navigation").get_by_role("link", name="This machine", exact=True).click()
    for move in (web.page.go_back, web.page.go_forward, web.page.go_back):
        expect(web.page.get_by_label("Host", exact=True)).to_have_value("local" if move == web.page.go_back else "box2")
        move()
    expect_it_as_left()
    web.page.reload()
    expect_it_as_left()
    assert "tulip" not in web.page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    web.message.press("Enter")
    expect(web.panel).to_be_visible()
    expect(web.page.locator("header")).to_contain_text("box2")
    expect(web.button("Permission: Read only")).to_be_visible()
    web.press("Discard")
    web.page.get_by_role("link", name="New session").click()
    expect(web.button("Permission: Manual")).to_be_visible()
    expect(web.page.get_by_label("Host", exact=True)).to_have_value("local")


def test_files_are_picked_pasted_and_dropped_and_bad_ones_are_named(web):
    web.compose("Seen.", host="none")
    assert web.serious_issues() == []
    files = {"a.bin": b"\0\1", "p.png": PNG, "big.log": b"x" * 1_100_000}
    web.page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    )
    expect(web.alert).to_contain_text(re.compile("a.bin is binary.*big.log is too large", re.S))
    web.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    web.page.evaluate(
        """async () => {
            const picture = new OffscreenCanvas(1, 1).getContext("2d").canvas.convertToBlob();
            await navigator.clipboard.write([new ClipboardItem({ "text/plain": "Two cells", "image/png": picture })]);
        }"""
    )
    web.message.press("ControlOrMeta+v")
    web.message.evaluate(
        """field => {
            const [clipboardData, dataTransfer] = [new DataTransfer(), new DataTransfer()];
            clipboardData.items.add(new File(["\\ufeffa\\r\\nb"], "pasted.txt"));
            dataTransfer.items.add(new File([], "empty.txt"));
            field.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
            window.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }"""
    )
    expect(web.page.locator(".chip")).to_have_count(4)
    web.page.reload()
    web.press("Send")
    web.expect_answer("Seen.")
    for part in ('pasted.txt\\">\\na\\nb\\n', "empty.txt", "data:image/png;base64,", "Two cells"):
        assert part in web.told()


def test_markup_and_hidden_characters_stay_text(web):
    away = web.model.origin
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    answer = f"{markup} ![i]({away}/i.png) [j](javascript:alert(3)) a\u202eb &#x202E; <{away}/%E2%80%AE>"
    table = "| n |\n|--:|\n| 1 |"
    write = call("write_file", path="<b onclick=x>\u202e.txt", content=markup)
    printing = run(f"printf '{markup}\\033[31m'; false")
    web.start(say(markup, printing, write, reasoning=markup), f"{answer}\n\n{table}", text=markup)
    expect(web.question).to_contain_text("<b onclick=x>\\u202e.txt")
    expect(web.replies.get_by_label("Output")).to_have_text(markup + "\\x1b[31m")
    expect(web.page.locator("#app script, #app [onerror], #app [onclick], main img")).to_have_count(0)
    web.press("Allow")
    expect(web.answer).to_contain_text(f"{markup} ![i]({away}/i.png) [j](javascript:alert(3)) a\\u202eb")
    expect(web.answer.locator("td")).to_have_css("text-align", "right")
    expect(web.changes).to_contain_text("<b onclick=x>\\u202e.txt")
    web.pick("Session actions", "Change report")
    expect(web.page.get_by_role("dialog")).to_contain_text(markup)
    expect(web.page.locator("#app script, #app [onerror], #app [onclick], main img")).to_have_count(0)
    assert "\u202e" not in web.page.content()


def test_the_terminal_loads_on_demand_and_only_a_selection_reaches_the_model(web):
    fetched = []
    web.page.on("request", lambda request: fetched.append(request.url))
    web.start("Hello.", "Read it.")
    web.expect_answer("Hello.")
    assert not any("Terminal" in url for url in fetched)
    web.page.keyboard.press("Control+`")
    expect(web.page.locator(".pane")).to_have_attribute("data-state", "open")
    web.page.keyboard.type("echo private$((1+1)); printf '\\033[38;2;1;2;3mchosen%s\\n' ${SSH_TTY:+overssh}\n")
    line = web.page.locator(".xterm-rows span").filter(has_text="chosenoverssh")
    box = line.bounding_box()
    web.page.mouse.dblclick(box["x"] + 20, box["y"] + 5)
    assert web.serious_issues() == []
    web.press("Send selection")
    web.press("Preview terminal.txt")
    expect(web.page.get_by_role("dialog").locator("pre")).to_have_text("chosenoverssh")
    web.page.keyboard.press("Escape")
    web.send("What is this?")
    web.expect_answer("Read it.")
    assert "chosenoverssh" in web.told()
    assert "private2" not in web.told()

    web.press("Terminal")
    web.press("Terminal")
    expect(line).to_be_visible()
    web.page.keyboard.type("exit\n")
    expect(web.button("Start again")).to_be_visible()
    web.page.get_by_role("link", name="box1", exact=True).click()
    expect(web.page.locator(".pane").last).to_have_attribute("data-state", "open")
    expect(web.message).to_be_focused()


def test_a_session_from_the_terminal_is_watched_and_then_continued(web):
    web.model.add(THREE_STEPS, "Carried on.")
    command = [SUREFOOT, "run", "--json", "--cwd", web.folder, "From the terminal"]
    with subprocess.Popen(command, env=web.server.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as terminal:
        web.visit()
        web.page.get_by_role("link", name="From the terminal").click()
        expect(web.page.get_by_text("Another process is driving")).to_be_visible()
        expect(web.button("Confirm")).to_be_disabled()
        terminal.communicate()
    web.press("Confirm and allow")
    web.expect_answer("Carried on.")
    assert web.files == ["a", "b", "c"]


def test_a_long_session_opens_at_its_end_and_pages_back(web):
    web.model.add(*(f"Answer {number}" for number in range(13)))
    id = web.server.begin("Question 0", "none")
    for number in range(1, 13):
        while web.server.request(f"/api/sessions/{id}/messages", {"text": f"Question {number}"})[0] != 204:
            pass  # until the previous run has ended
    web.visit(f"sessions/{id}")
    web.expect_answer("Answer 12")
    expect(web.answer).to_be_in_viewport()
    web.page.get_by_role("region", name="Conversation").press("Home")
    expect(web.replies.locator(".answer")).to_have_text([f"Answer {number}" for number in range(13)])


def test_the_palette_switches_language_and_theme_and_deletes_a_session(web):
    def command(words):
        web.page.keyboard.press("ControlOrMeta+k")
        web.page.keyboard.type(words)
        web.page.keyboard.press("Enter")

    web.start(THREE_STEPS, text="Soon forgotten")
    command("深色")  # By its Chinese name, on an English page.
    command("中文")
    expect(web.panel).to_contain_text("3 步 · 等待确认")
    web.page.reload()
    expect(web.button("确认并授权")).to_be_visible()
    expect(web.page.locator("html")).to_have_attribute("data-theme", "dark")
    command("删除会话")
    web.press("删除会话")
    expect(web.page.get_by_role("link", name="Soon forgotten")).to_have_count(0)
    web.page.go_back()
    expect(web.alert).to_contain_text("没有会话")


def test_a_command_that_runs_out_of_sight_says_how_long_it_is(web):
    web.start(run("touch a" + "\n" * 80 + "touch b"))
    expect(web.question.get_by_text("81 lines")).to_be_in_viewport()
    expect(web.button("Deny")).to_be_in_viewport()
    expect(web.question.locator("pre")).to_have_text("touch a⋯ 79 blank linestouch b")
    expect(web.question.get_by_text("touch b")).to_be_in_viewport()


def test_a_question_is_pinned_counted_and_announced_and_anything_said_is_found(open_tab, server, driver):
    web = open_tab(server, launch(driver))  # The headless shell refuses all notifications.
    web.page.context.grant_permissions(["notifications"])
    web.page.add_init_script(
        """Object.defineProperty(document, "hidden", { value: true });
        window.told = [];
        window.Notification = class extends Notification {
            constructor(title, options) { super(title, options); told.push(`${this.title}. ${this.body}`); }
        };"""
    )
    with socket.create_server(("127.0.0.1", 0)) as closed:
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
    web.start(host=nowhere, text="A mistyped host")
    expect(web.replies.locator(".red")).to_contain_text("refused")
    web.start(cwd="/no/such")
    expect(web.replies.locator(".red")).to_contain_text("Start again with another working folder.")
    web.start(say("The quokka is 很好.", run("touch wombat-7")), host="box3", text="Long " * 30 + "aardvark")
    expect(web.question).to_be_visible()
    web.start("Later.", host="none", text="A newer one")
    web.expect_answer("Later.")

    waiting = sum(session["status"] == "waiting" for session in web.server.api("/sessions"))
    pinned = web.page.get_by_role("navigation").get_by_role("region").first
    expect(pinned).to_have_accessible_name(f"Waiting for you: {waiting}")
    expect(pinned.get_by_role("link").first).to_contain_text("Long Long")
    expect(web.page).to_have_title(f"({waiting}) A newer one · Surefoot")
    assert len([text for text in web.page.evaluate("told") if text.startswith("Waiting for you. box3: Long")]) == 1
    hosts = web.page.get_by_role("region", name="Hosts", exact=True)
    expect(hosts.get_by_role("link").nth(1)).to_have_text("box3")
    expect(hosts).not_to_contain_text(nowhere)

    web.page.keyboard.press("ControlOrMeta+k")
    found = web.page.get_by_role("listbox").get_by_role("option")
    for words, passage in (("AARDVARK", "Long aardvark"), ("box3 很好 aardvark", "The quokka is")):
        web.page.get_by_role("combobox").fill(words)
        expect(found).to_have_text([re.compile(rf"Waiting for you · box3.*{passage}.*\w+ \d+, 20\d\d")])
    assert web.serious_issues() == []
    web.page.keyboard.press("Enter")
    web.model.add("Made.")
    web.press("Allow")
    web.expect_answer("Made.")
    assert [each["passage"] for each in web.server.api("/search?text=wombat-7")] == ["touch wombat-7"]
    assert web.server.api("/search?text=quokka+%25") == []
