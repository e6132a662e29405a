"""Changes to whether and how sshd is started, which neither a new login nor a reload puts to the test."""

import pytest

from surefoot.core import events as ev
from tests.access.kit import EVERYTHING, LEFTOVERS, RESTART, SECONDS, app_for, follow, play
from tests.verdict.kit import do

RELOAD, REREAD = "sudo systemctl reload ssh", "sudo systemctl daemon-reload"
DISABLE = "sudo systemctl disable ssh"
AT_BOOT = "/etc/systemd/system/multi-user.target.wants/ssh.service"
OPTIONS = "echo 'SSHD_OPTS=-oLogLevel=VERBOSE' | sudo tee -a /etc/default/ssh"
DROP_IN = "printf '[Service]\\nNice=1\\n' | sudo install -Dm644 /dev/stdin /etc/systemd/system/ssh.service.d/o.conf"


def sampled(first, *others):
    return [first, *others] if EVERYTHING else [first]


def checked(*commands):
    return [do(*commands, "touch done", check="test -e done")]


@pytest.mark.parametrize(
    ("commands", "seconds"),
    sampled(
        ((OPTIONS, RELOAD), SECONDS),
        ((OPTIONS, RELOAD), 0),
        ((RESTART, OPTIONS), SECONDS),
        ((DROP_IN, REREAD, RELOAD), SECONDS),
        ((DROP_IN, RESTART), SECONDS),
        ((DROP_IN, RESTART, REREAD), SECONDS),
        ((DROP_IN.replace("ssh.service.d", "service.d"), REREAD), SECONDS),
        (("sudo sed -i '/^.Service/a Nice=1' /lib/systemd/system/ssh.service", REREAD), SECONDS),
        ((DISABLE,), 0),
    ),
)
async def test_one_that_is_not_in_effect_is_unproved(fresh_server, tmp_path, commands, seconds):
    async with app_for(tmp_path, steps=checked(*commands), lockout_timer=seconds) as app:
        session = app.create(fresh_server.name, ssh_config=fresh_server.config)
        played = await follow(session, session.send("Harden it"))
    assert played.brief == ("unproved", 0)
    assert [reason.code for reason in played.of(ev.Judged)[0].reasons] == ["access.unproved_sshd_start"]


@pytest.mark.parametrize(
    "commands",
    sampled(
        (DROP_IN, REREAD, RESTART),
        (OPTIONS, RESTART),
        (DROP_IN.replace("ssh.service.d", "service.d"), REREAD, RESTART),
        ("sudo systemctl set-default multi-user.target",),
        (DISABLE, "sudo systemctl enable ssh"),
        (DISABLE, "sudo systemctl enable ssh.socket"),
    ),
)
@pytest.mark.sample(0)
async def test_one_that_is_in_effect_is_proved(fresh_server, tmp_path, commands):
    played = await play(fresh_server, tmp_path, checked(*commands))
    assert played.brief == ("proved", 0) and not fresh_server.sh(LEFTOVERS)


@pytest.mark.parametrize(
    "command",
    sampled(
        f"sudo rm {AT_BOOT}",
        DISABLE,
        f"{DISABLE} && {RESTART}",
        "sudo systemctl mask ssh",
        "sudo touch /etc/ssh/sshd_not_to_be_run",
        "sudo systemctl set-default rescue.target",
    ),
)
async def test_an_sshd_that_would_not_start_at_boot_is_a_lock_out(fresh_server, tmp_path, command):
    played = await play(fresh_server, tmp_path, checked(command))
    assert played.brief == ("failed", 1) and "will_lock_out" in played.told
    assert fresh_server.sh("systemctl is-enabled ssh; test ! -e /etc/ssh/sshd_not_to_be_run").strip() == "enabled"
    assert fresh_server.sh(f"test -L {AT_BOOT} && systemctl get-default").strip() == "graphical.target"
