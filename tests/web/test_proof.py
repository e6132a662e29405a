"""The proof, a user's own checks and the verdict on the page."""

from playwright.sync_api import expect

from tests.support.harness import step, touching
from tests.support.script import call
from tests.web.workbench import THREE_STEPS, Server


def plan(*steps, **more):
    return call("propose_plan", steps=list(steps), **more)


def stored_plan(web):
    return web.server.api(f"/sessions/{web.id}")["overview"]["panel"]


def in_sidebar(web):
    return web.page.locator("nav [aria-current=page]").get_by_role("img")


def test_an_edited_proof_decides_and_the_verdict_stays_above_a_long_summary(web):
    stopping = touching("b") | {"stops": ["cron"]}
    web.start(plan(touching("a"), stopping, step("Back", "rm a"), proof="test -d ."), "Fine.\n\n" * 80)
    expect(web.panel.locator(".proof")).to_contain_text("holds already")
    expect(web.panel).to_contain_text("stops on purpose: cron")
    proof = web.page.get_by_label("Proof of the goal")
    proof.fill("rm b")
    expect(web.panel.locator(".proof")).to_contain_text("this one is not: rm is not known to be read-only")
    proof.fill("test -d /")
    web.press("Confirm and allow")  # The first press only shows what the host says.
    expect(web.panel.locator(".proof")).to_contain_text("holds already")
    assert stored_plan(web)["status"] == "planning"
    check = web.page.get_by_label("Check of step 3")
    for command, mark in (("! sestatus", "could not tell"), ("test ! -e a", "holds already")):
        check.fill(command)
        check.blur()
        expect(web.panel.locator("li").last).to_contain_text(mark)
    check.fill("")
    proof.fill("test -e b")
    web.press("Detail of step 1")
    web.page.get_by_label("Temporary").check()
    web.page.reload()
    web.press("Confirm and allow")
    expect(web.verdict).to_contain_text("Proved.The proof holds")
    expect(web.answer.locator("p").last).to_be_in_viewport()
    expect(web.verdict).to_be_in_viewport(ratio=0.9)
    expect(web.page.locator("[data-verdict] ~ .answer")).to_have_count(1)
    expect(in_sidebar(web)).to_have_accessible_name("proved")
    assert web.serious_issues() == []
    web.replies.locator(".elapsed").click()
    expect(web.replies.locator(".call").last).to_contain_text("Prooftest -e b")


def test_a_plan_that_fails_at_its_end_asks_and_is_never_green_once_accepted(web):
    web.start(plan(touching("a"), step("Oops", "rm a"), proof="cat a"), "All went well!")
    web.press("Confirm and allow")
    expect(web.panel.locator(".flaws p")).to_have_text(
        ["The proof fails.", "The check of step 1 no longer holds: Make a."]
    )
    expect(web.panel.locator(".foot").get_by_role("button")).to_have_text(["Replan", "Abort", "Accept as it is"])
    expect(web.page.get_by_label("Check to use on retry")).to_have_count(0)
    assert web.serious_issues() == []
    web.press("Accept as it is")
    expect(web.verdict).to_have_attribute("data-verdict", "unproved")
    expect(in_sidebar(web)).to_have_accessible_name("not proved")
    expect(web.page.locator("main .green, nav [aria-current=page] .green")).to_have_count(0)


def test_the_checks_that_the_draft_shows_are_marked_and_run(web):
    web.start(THREE_STEPS, "Did it my way.", "Really.")
    title, check = web.page.get_by_label("Title of step 1"), web.page.get_by_label("Check of step 1")
    title.fill("")
    web.press("Confirm")
    expect(title).to_be_focused()
    expect(web.panel).to_contain_text("This step needs a title.")

    title.fill("My way")
    expect(check).to_have_value("")
    check.fill("test -e a || true")
    expect(web.panel).to_contain_text("cannot fail")
    held = []
    web.page.route("**/checks", lambda route: held.append(route))
    check.fill("rm -f n1 && test -e n3")
    web.press("Confirm and allow")  # Before the mark has come.
    web.page.unroute("**/checks")
    expect(web.panel).to_contain_text("counts as a change")
    assert stored_plan(web)["status"] == "planning"

    check.fill("test -e a")
    expect(check).to_have_value("test -e a")
    web.press("Confirm and allow")
    web.expect_steps("failed", "pending", "pending")
    assert (stored_plan(web)["rows"][0]["check"], web.files) == ("test -e a", [])


def test_a_typed_check_is_not_tried_if_the_login_would_ask(web, sshd, tmp_path):
    config = sshd.write_config(tmp_path / "config", first=f"UserKnownHostsFile {tmp_path}/known_hosts")
    web.start(THREE_STEPS, "Done.", ssh_config=config)
    web.press("Trust this key")
    expect(web.panel).to_be_visible()
    (tmp_path / "known_hosts").unlink()
    with Server(web.server.home, **web.model.env) as other:  # It has no connection yet.
        typed = {"command": "test -d /", "try_out": True}
        assert other.api(f"/sessions/{web.id}/checks", typed) == {"note": ""}
    assert web.server.api(f"/sessions/{web.id}/checks", typed) == {"note": "holds already"}
    web.press("Confirm and allow")
    web.expect_answer("Done.")


def test_the_expected_result_heads_the_draft_and_ends_a_proved_run(web):
    said = "The <b>marker</b> files were missing, and are there now."
    web.start(plan(touching("a"), touching("b"), proof="test -e b", summary=said))
    expect(web.panel).to_contain_text(f"Expected result: {said}")
    web.press("Confirm and allow")
    web.expect_answer(said)
    expect(web.verdict).to_contain_text("Proved.")
    web.page.reload()
    web.expect_answer(said)
    assert len(web.model.requests) == 1
