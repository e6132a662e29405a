"""What has come to rest on a plan's work since stays, and an undo raises no alarm over its own."""

import pytest

from surefoot.core import events as ev
from surefoot.core.undo import Role
from tests.access.kit import RESTART, can_log_in, sshd
from tests.undo.kit import MINUTES, do, shown, told
from tests.verdict.kit import daemon, holds

PACKAGE = """mkdir -p /tmp/p/{DEBIAN,lib/systemd/system}; cd /tmp/p
printf 'Package: queue\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' >DEBIAN/control
printf '[Service]\\nExecStart=sleep 999\\n' >lib/systemd/system/queue.service; dpkg-deb -b . /opt/queue.deb"""


@pytest.mark.parametrize("tie", ["Requires", pytest.param("Wants", marks=MINUTES)])
async def test_a_package_whose_unit_a_later_service_needs_stays(bench, fresh_server, tie):
    fresh_server.sh(PACKAGE)
    await do(bench, fresh_server, "sudo dpkg -i /opt/queue.deb && sudo systemctl daemon-reload", "sudo touch /opt/a")
    fresh_server.sh(daemon("api", about=f"{tie}=queue.service"))
    undone = await bench.undo("undo", ask=True)
    assert any("queue" in text for text in shown(undone, Role.STAYS)), shown(undone)
    assert holds(fresh_server, "! test -e /opt/a && systemctl daemon-reload && systemctl restart queue api")


async def test_an_account_that_a_later_service_runs_as_stays(bench, fresh_server):
    await do(bench, fresh_server, "sudo useradd -r worker", "sudo useradd -r idle")
    fresh_server.sh(daemon("api", "User=worker"))
    undone = await bench.undo("undo", ask=True)
    assert undone.exit_code == 1 and holds(fresh_server, "id worker && ! id idle"), shown(undone)


@MINUTES
async def test_a_firewall_that_holds_others_rules_stays_on(bench, fresh_server):
    fresh_server.install("ufw")
    await do(bench, fresh_server, "sudo ufw allow 22/tcp && sudo ufw allow 80", "sudo ufw --force enable")
    fresh_server.sh("ufw deny from 192.0.2.8")
    undone = await bench.undo(ask=True)
    assert shown(undone, Role.CONFLICT) and not undone.questions
    assert undone.exit_code == 1 and holds(fresh_server, "ufw status | grep 192.0.2.8") and can_log_in(fresh_server)


async def test_an_archive_of_a_list_stays(bench, shop):
    shop.sh("echo 1 >/srv/listed; echo /srv/listed >/srv/list")
    await do(bench, shop, "sudo tar -czf /srv/list.tgz -T /srv/list", "sudo touch /etc/listed", vitals=False)
    shop.sh("rm /srv/listed")
    assert (await bench.undo()).exit_code == 0 and holds(shop, "test -e /srv/list.tgz && ! test -e /etc/listed")


async def test_bytecode_that_python_wrote_since_is_no_conflict(bench, shop):
    shop.sh("mkdir -p /srv/py/__pycache__ /opt/py; cd /srv/py; echo 1 | tee a.py __pycache__/a.pyc; cp -a . /opt/py")
    shop.sh("echo 22 | tee /opt/py/a.py /opt/py/__pycache__/a.pyc")
    await do(bench, shop, "sudo cp -a /opt/py/. /srv/py/", vitals=False)
    shop.sh("echo 333 >/srv/py/__pycache__/a.pyc")
    undone = await bench.undo()
    assert undone.exit_code == 0 and shop.sh("cat /srv/py/a.py").strip() == "1", shown(undone)


async def test_the_undo_of_a_group_that_sshd_requires_is_no_lock_out(bench, fresh_server):
    commands = ("sudo groupadd staffs && sudo usermod -aG staffs ops", sshd("AllowGroups staffs"), RESTART)
    await do(bench, fresh_server, *commands, lockout_timer=60)
    undone = await bench.undo()
    assert undone.exit_code == 0 and "no_login" not in [each.state for each in undone.of(ev.Access)], told(undone)
    assert can_log_in(fresh_server) and not holds(fresh_server, "getent group staffs")
