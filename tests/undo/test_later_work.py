"""What has come to rest on a plan's work since stays, and an undo raises no alarm over its own."""

import pytest

from surefoot.core import events as ev
from surefoot.core.undo import Role
from tests.access.kit import RESTART, can_log_in, sshd
from tests.support.fleet import write
from tests.support.harness import follow
from tests.undo.kit import EVERYTHING, MINUTES, do, shown, told
from tests.verdict.kit import daemon, holds

PACKAGE = """mkdir -p /tmp/p/{DEBIAN,lib/systemd/system,etc/queue,etc/default}; cd /tmp/p
printf '/etc/%s\\n' queue/queue.conf default/queue >DEBIAN/conffiles
echo stock | tee etc/queue/queue.conf >etc/default/queue
printf 'Package: queue\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' >DEBIAN/control
printf '[Service]\\nExecStart=sleep 999\\n' >lib/systemd/system/queue.service; dpkg-deb -b . /opt/queue.deb"""
INSTALL_UFW, DENY = "sudo apt-get install -y -qq ufw", "ufw deny from 192.0.2.8"
ENABLE = ("sudo ufw allow 22/tcp && sudo ufw allow 80", "sudo ufw --force enable")
INSTALLED = "test -e /lib/systemd/system/queue.service"
EDIT = write("ours\n", "/etc/queue/queue.conf", sudo=True)


@pytest.mark.parametrize("tie", ["After", *["Requires", "Wants"] * EVERYTHING])
async def test_a_package_whose_unit_a_later_service_needs_stays(bench, fresh_server, tie):
    fresh_server.sh(PACKAGE)
    await do(bench, fresh_server, "sudo dpkg -i /opt/queue.deb && sudo systemctl daemon-reload", "sudo touch /opt/a")
    fresh_server.sh(daemon("api", about=f"{tie}=queue.service"))
    undone = await bench.undo("undo", ask=True)
    assert undone.exit_code == 1 and shown(undone, Role.CONFLICT)[0].endswith(": api."), shown(undone)
    assert holds(fresh_server, "! test -e /opt/a && systemctl daemon-reload && systemctl restart queue api")
    fresh_server.sh("systemctl stop api")  # The next boot would start it.
    assert (await bench.undo()).exit_code == 1 and holds(fresh_server, INSTALLED)
    fresh_server.sh("systemctl disable api; rm /etc/systemd/system/api.service; systemctl daemon-reload")
    assert (await bench.undo()).exit_code == 0 and not holds(fresh_server, INSTALLED)


@pytest.mark.parametrize(
    "later",
    ["echo theirs >/etc/queue/more.conf", pytest.param("echo theirs >>/etc/default/queue", marks=MINUTES)],
)
async def test_a_package_that_others_have_set_up_since_stays_with_its_settings(bench, fresh_server, later):
    fresh_server.sh(PACKAGE)
    own = "echo ours | sudo tee -a /etc/queue/queue.conf"
    await do(bench, fresh_server, "sudo dpkg -i /opt/queue.deb", own, "sudo systemctl start queue; sudo touch /opt/a")
    fresh_server.sh(later)
    assert (await bench.undo("undo", ask=True)).exit_code == 1
    assert holds(fresh_server, "systemctl is-active queue && grep ours /etc/queue/queue.conf && ! test -e /opt/a")


@MINUTES
@pytest.mark.parametrize("edit", ["sudo sed -i s/stock/ours/ /etc/queue/queue.conf", EDIT])
async def test_settings_that_were_undone_hold_no_package_back(bench, fresh_server, edit):
    fresh_server.sh(PACKAGE)
    await do(bench, fresh_server, "sudo dpkg -i /opt/queue.deb")
    install = bench.session
    await do(bench, fresh_server, edit)
    assert (await bench.undo()).exit_code == 0
    assert (await follow(install, install.undo())).exit_code == 0 and not holds(fresh_server, INSTALLED)


async def test_accounts_and_groups_that_later_settings_name_stay(bench, fresh_server):
    users = "; ".join(f"sudo useradd -rm {name}" for name in ("worker", "nightly", "hourly", "idle"))
    await do(bench, fresh_server, users, "sudo groupadd staffs && sudo usermod -aG staffs ops", "sudo groupadd empty")
    fresh_server.sh(
        daemon("api", "User=worker") + "echo '0 3 * * * nightly true' >/etc/cron.d/a; "
        "echo '@hourly true' | crontab -u hourly -; echo AllowGroups root staffs >/etc/ssh/sshd_config.d/a.conf"
    )
    undone = await bench.undo("undo", ask=True)
    assert undone.exit_code == 1 and "Remove the group empty" in shown(undone)
    assert holds(fresh_server, "id worker && id nightly && id hourly && ! id idle && systemctl restart ssh")
    assert can_log_in(fresh_server) and holds(fresh_server, "cd /home; ls -d worker nightly hourly && ! ls idle")


@MINUTES
@pytest.mark.parametrize(
    ("commands", "later"),
    [
        (ENABLE, DENY),
        (ENABLE, "sed -i '/^COMMIT/i -A ufw-before-input -s 192.0.2.8 -j DROP' /etc/ufw/before.rules; ufw reload"),
        ((INSTALL_UFW, *ENABLE), DENY),
        ((INSTALL_UFW,), f"ufw allow 22; ufw --force enable; {DENY}"),
    ],
)
async def test_a_firewall_that_holds_others_rules_stays_on(bench, fresh_server, commands, later):
    if INSTALL_UFW not in commands:
        fresh_server.install("ufw")
    await do(bench, fresh_server, *commands)
    fresh_server.sh(later)
    undone = await bench.undo(ask=True)
    assert shown(undone, Role.CONFLICT) and not undone.questions
    assert undone.exit_code == 1 and holds(fresh_server, "iptables -S | grep 192.0.2.8") and can_log_in(fresh_server)


@MINUTES
@pytest.mark.parametrize("commands", [(INSTALL_UFW, *ENABLE), (" && ".join((INSTALL_UFW, *ENABLE)),)])
async def test_a_firewall_that_nobody_has_used_since_goes(bench, fresh_server, commands):
    await do(bench, fresh_server, *commands)
    undone = await bench.undo()
    assert undone.exit_code == 0 and not holds(fresh_server, "which ufw") and can_log_in(fresh_server), shown(undone)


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


@pytest.mark.sample(0)
async def test_the_undo_of_a_group_that_sshd_requires_is_no_lock_out(bench, fresh_server):
    commands = ("sudo groupadd staffs && sudo usermod -aG staffs ops", sshd("AllowGroups staffs"), RESTART)
    await do(bench, fresh_server, *commands, lockout_timer=60)
    undone = await bench.undo()
    assert undone.exit_code == 0 and "no_login" not in [each.state for each in undone.of(ev.Access)], told(undone)
    assert can_log_in(fresh_server) and not holds(fresh_server, "getent group staffs")


@pytest.mark.parametrize("verb", ["reload-or-restart", pytest.param("kill -s HUP --kill-whom=main", marks=MINUTES)])
async def test_a_reload_by_another_name_is_repeated(bench, shop, verb):
    site = "echo 'server { listen 8200; return 200 two; }' | sudo tee /etc/nginx/conf.d/two.conf"
    await do(bench, shop, site, f"sudo systemctl {verb} nginx")
    assert (await bench.undo()).exit_code == 0
    assert holds(shop, "timeout 9 sh -c 'while curl -s localhost:8200; do sleep 0.1; done'")
