"""A masked question, the approval of a local file, and revealing a generated secret, on the page."""

from playwright.sync_api import expect

from tests.secrets.kit import on_disk, secret
from tests.support.script import call
from tests.web.workbench import THREE_STEPS


def test_a_secret_is_typed_masked_a_file_is_approved_and_a_value_is_revealed(web, tmp_path):
    (key := tmp_path / "site.key").write_text("key")
    write = call("write_file", path="env", content="${{ pw }} ${{ token }}")
    upload = call("upload", **{"from": str(key), "to": "site.key"})
    web.start([secret(), secret("token", "ask")], upload, write, "Done.", permission="full")
    field = web.page.locator("input[type=password]")
    field.fill("typed-by-hand")
    field.press("Enter")
    expect(web.page.locator(".question")).to_contain_text(f"This sends {key} from your computer")
    web.press("Allow")
    web.expect_answer("Done.")
    generated, typed = (web.folder / "env").read_text().split()
    assert typed == "typed-by-hand" and web.files == ["env", "site.key"] and generated not in web.page.content()
    web.press("Generated secrets")
    web.press("Reveal")
    expect(web.page.get_by_role("dialog")).to_contain_text(generated)


def test_a_secret_typed_into_a_check_is_named_or_refused(web):
    (web.folder / "env").write_text("password=Fern81moss\n")
    web.start(THREE_STEPS, "Done.")
    proof = web.page.get_by_label("Proof of the goal")
    proof.fill("sh -c 'grep -q password=Fern81moss env'")
    proof.blur()
    web.press("Confirm and allow")
    expect(web.page.locator("body")).to_contain_text("No name can replace the secret")
    proof.fill("grep -q password=Fern81moss env")
    web.press("Confirm and allow")
    web.expect_answer("Done.")
    expect(web.verdict).to_contain_text("The proof holds")
    assert "Fern81" not in web.page.content() + on_disk(web.server.home)
