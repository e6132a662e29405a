"""A host's shells must split a command as the gate did, in locales whose characters can end in `\\` or `|`."""

import os
import shutil
import subprocess
from shlex import quote

import pytest

from tests.hosts.kit import edit, run

LOCALES = ["zh_CN.GBK", "zh_TW.BIG5", "ja_JP.SHIFT_JIS"]
# In each of the locales, the last byte of one of these words starts a character.
READS = [f"echo {word}\\> notes.txt" for word in ("值", "中", "文", "é", "さ", "a值é")]


@pytest.fixture(scope="module")
def locales(tmp_path_factory):
    if not (shutil.which("localedef") and os.path.isdir("/usr/share/i18n/charmaps")):
        pytest.skip("needs the sources of glibc's locales")
    folder = tmp_path_factory.mktemp("locales")
    # Only the character set matters, and the plainest source compiles quickly.
    for name in LOCALES:
        subprocess.run(["localedef", "-c", "-i", "POSIX", "-f", name.split(".")[1], folder / name], capture_output=True)
    return folder


@pytest.mark.parametrize("kind", ["local", "old_bash"])
@pytest.mark.parametrize(("variable", "locale"), list(zip(["LANG", "LC_ALL", "LC_CTYPE"], LOCALES, strict=True)))
async def test_a_read_stays_a_read(host, tmp_path, monkeypatch, locales, variable, locale):
    for name in ("LANG", "LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LOCPATH", str(locales))
    monkeypatch.setenv(variable, locale)
    text, notes = "\n".join(READS), tmp_path / "notes.txt"
    subprocess.run(["bash", "-c", text], cwd=tmp_path, capture_output=True)
    notes.unlink()  # left to itself, bash does write

    printed = text.replace("echo ", "").replace("\\", "") + "\n"
    for form in ("{}", "bash -c {}", "env -u LC_ALL -u LC_CTYPE sh -c {}"):
        assert await run(host, form.format(text if form == "{}" else quote(text))) == (0, printed)
    assert await run(host, r"bash -c $'echo \xe5\x80\xbc\\> notes.txt'") == (0, "值> notes.txt\n")
    assert await run(host, "echo '值1' '>' notes.txt") == (0, "值1 > notes.txt\n")
    assert not notes.exists()
    await edit(host, "值1/值\\", b"new")
    assert (tmp_path / "值1/值\\").read_text() == "new"
    # What has no such text, such as starting a server, keeps the host's own locale.
    assert await run(host, f"printenv {variable}") == (0, f"{locale}\n")


async def test_sudo_does_not_bring_the_locale_back(connect, fresh_server, locales):
    archive = subprocess.check_output(f"tar -c -C {locales} zh_CN.GBK | base64", shell=True, text=True)
    fresh_server.sh("base64 -d | tar -x -C /usr/lib/locale", input=archive)
    fresh_server.write("/etc/default/locale", "LANG=zh_CN.GBK\nLC_ALL=zh_CN.GBK\n")
    host = connect("web", fresh_server.config)
    assert await run(host, "sudo locale charmap", sudo=True) == (0, "GBK\n")
    assert await run(host, f"sudo bash -c {quote(READS[0])}", sudo=True) == (0, "值> notes.txt\n")
