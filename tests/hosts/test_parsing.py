import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.hosts import configured_hosts
from surefoot.hosts.shell import Shell
from surefoot.hosts.targets import parse_target
from tests.hosts.kit import fails

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("web-1", ("web-1", None, None)),
        (" me@web.example:2222 ", ("web.example", "me", 2222)),
        ("me@corp.example@web", ("web", "me@corp.example", None)),
        ("me@[::1]:22", ("::1", "me", 22)),
        ("me@::1", ("::1", "me", None)),
        ("ssh://me@web:22", ("web", "me", 22)),
        (r"CORP\ann@web", ("web", r"CORP\ann", None)),
        ("ann#root#10.0.0.5@bastion:2222", ("bastion", "ann#root#10.0.0.5", 2222)),
        ("ann/10.0.0.5/root@bastion", ("bastion", "ann/10.0.0.5/root", None)),
        ("ann:web@bastion", ("bastion", "ann:web", None)),
        ("me@web:22?ProxyJump=a,me@b:2", ("web", "me", 22)),
        ("测试机", ("测试机", None, None)),
    ],
)
def test_targets(text, expected):
    assert parse_target(text)[1:4] == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "a b", "-oProxyCommand=x", "web:0", "web:99999", "web:x", "@web", "$(a)", "-l@web", "me@-web", "a\nb"),
        *("a;b@web", "`a`@web", "a$B@web", "a\\@web", "a'b@web", "a b@web", "web?", "web?x", "web?ProxyCommand=x"),
        *("web?ProxyJump=-oX", "web?ProxyJump=a,$(b)", "web?HostName=a%0Ab", "web?HostName=%25r", "web?ProxyJump="),
    ],
)
def test_invalid_targets(text):
    with fails("host.invalid_target"):
        parse_target(text)


def test_configured_hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert configured_hosts(None) == []
    (tmp_path / ".ssh/more").mkdir(parents=True)
    (tmp_path / ".ssh/more/a").write_text('host="quoted" web\nInclude ~/.ssh/config missing\nHost "unclosed')
    (tmp_path / ".ssh/config").write_bytes(
        "\ufeffHost web db # main\r\n  HostName no-alias\r\nInclude more/*\r\nHost *.x !no a? last".encode()
    )
    assert configured_hosts(None) == ["web", "db", "quoted", "last"]


@quick
@given(st.integers(0, 40_000), st.integers(7, 50_000))
def test_a_download_survives_any_split(size, step):
    shell, chunks, mark = Shell("host"), [], b"\x1e0123456789abcdef "
    shell.on_output = chunks.append
    shell.request("0123456789abcdef", b"")
    shell.expect_bulk()
    content = (mark[:-1] * size)[:size]
    stream = mark + b"ready\n" + mark + b"started\n" + content + mark + b"idle 5f\nwarning\n" + mark + b"exit 0\n"
    for at in range(0, len(stream), step):
        shell.received(stream[at : at + step])
    assert b"".join(chunks) == content
    assert [shell._messages.get_nowait().word for _ in range(3)] == ["started", "idle", "exit"]


@quick
@given(st.lists(st.binary(max_size=9) | st.integers(1, 16)), st.integers(1, 40))
def test_output_survives_any_split(pieces, step):
    shell, chunks = Shell("host"), []
    shell.on_output = chunks.append
    shell.request("0123456789abcdef", b"")
    mark = b"\x1e0123456789abcdef "
    output = b"".join(mark[:piece] + b"." if isinstance(piece, int) else piece for piece in pieces)
    stream = b"noise" + mark + b"ready\n" + mark + b"started\n" + output + mark + b"exit 0\nlate"
    for at in range(0, len(stream), step):
        shell.received(stream[at : at + step])
    assert b"".join(chunks) == output
