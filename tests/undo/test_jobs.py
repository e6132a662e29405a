"""Everyday jobs, written as commands. After the undo the server is as it was, apart from what the draft said stays."""

import re

import pytest

from surefoot.core import events as ev
from tests.support.servers import PASSWORD
from tests.undo.kit import MINUTES, do, marks, portrait, shown, told

SITE = "server { listen 80; server_name shop.test; root /var/www/shop; }"
UNIT = "[Service]\\nExecStart=/usr/bin/python3 -m http.server 8123\\n[Install]\\nWantedBy=multi-user.target\\n"
JOBS = {
    "nginx site": [
        "sudo mkdir -p /var/www/shop && echo Hello | sudo tee /var/www/shop/index.html",
        f"echo '{SITE}' | sudo tee /etc/nginx/sites-available/shop >/dev/null",
        "sudo ln -s /etc/nginx/sites-available/shop /etc/nginx/sites-enabled/",
        "sudo nginx -t && sudo systemctl reload nginx",
    ],
    "release with a link": [
        "sudo mkdir /srv/shop/releases/v2 && sudo tar -xzf /opt/v2.tgz -C /srv/shop/releases/v2",
        {"edit": {"path": "/etc/shop.conf", "old_text": "workers=4", "new_text": "workers=8", "sudo": True}},
        "sudo sed -i.bak 's/workers=8/workers=9/' /etc/shop.conf",
        "cd /srv/shop && sudo ln -sfn releases/v2 current",
        "sudo systemctl restart shop",
    ],
    "new unit": [
        f"printf '{UNIT}' | sudo tee /etc/systemd/system/files.service",
        "sudo systemctl daemon-reload",
        "sudo systemctl enable --now files",
    ],
    "service retired": ["sudo systemctl disable --now cron", "sudo systemctl mask cron"],
    "cron fix": [
        "crontab -l | sed s/bakup/backup/ | crontab -",
        "echo '@daily /bin/true' | sudo crontab -",
        "sudo sed -i 's/0 4/0 5/' /etc/cron.d/report",
    ],
    "certificate": [
        "sudo cp /etc/ssl/private/shop.key /etc/ssl/private/shop.key.$(date +%F)",
        "sudo openssl req -x509 -newkey ed25519 -nodes -subj /CN=shop "
        "-keyout /etc/ssl/private/shop.key -out /etc/ssl/shop.pem",
        "sudo chmod 600 /etc/ssl/private/shop.key",
        "sudo sh -c 'echo \"server { listen 443 ssl; ssl_certificate /etc/ssl/shop.pem; "
        "ssl_certificate_key /etc/ssl/private/shop.key; }\" >/etc/nginx/conf.d/tls.conf' "
        "&& sudo systemctl restart nginx",
    ],
    "deletion": ["sudo find /srv/old -name '*.log' -delete", "sudo rm -rf /srv/old"],
    "found files": [
        "sudo find /srv/old -type f -exec chmod 600 {} +",
        r"sudo find /srv/old -name '*.log' -exec cp {} {}.1 \; -exec cp {} /opt/ \;",
    ],
    "reload by signal": [
        "echo 'server { listen 8085; }' | sudo tee /etc/nginx/conf.d/more.conf",
        "sudo kill -HUP $(cat /run/nginx.pid); sleep 0.2",
    ],
    "move": ["sudo mv /srv/old /opt/archive && sudo ln -s /opt/archive /srv/old", "sudo gzip /opt/archive/a/b/x.log"],
    "owners and modes": ["sudo chown -R www-data:www-data /srv/old", "sudo chmod -R o-rwx,g+w /srv/old /etc/shop.conf"],
    "account": [
        "sudo useradd -m -s /bin/bash deploy && sudo usermod -aG www-data deploy",
        "sudo install -d -m 700 -o deploy /home/deploy/.ssh && echo key | sudo tee /home/deploy/.ssh/authorized_keys",
        "echo 'deploy ALL=(ALL) NOPASSWD: /usr/bin/systemctl' | sudo tee /etc/sudoers.d/deploy",
    ],
    "account changed": ["sudo usermod -L -s /usr/sbin/nologin dev", "sudo gpasswd -d dev sudo", "sudo groupadd audit"],
    "nftables": [
        "sudo nft add rule inet guard in tcp dport 3306 drop",
        "sudo nft flush chain inet guard in && sudo nft add rule inet guard in tcp dport 25 drop",
        "sudo nft 'add table inet extra; add set inet extra bad { type ipv4_addr; elements = { 192.0.2.1 } }'",
    ],
    "iptables": [
        "sudo iptables -N WEB && sudo iptables -A WEB -s 192.0.2.7 -j DROP && sudo iptables -I INPUT -j WEB",
        "sudo iptables -D INPUT -p tcp --dport 111 -j DROP && sudo iptables -P FORWARD DROP",
    ],
    "own undo": [{"run": "sudo python3 -c \"open('/opt/flag', 'w')\"", "undo": "sudo rm /opt/flag"}],
    "files by tool": [
        {"write": {"path": "/opt/new/deep/file", "content": "x", "sudo": True}},
        "sudo chmod 600 /opt/new/deep/file",
    ],
}
PACKAGE_JOBS = {
    "redis": [
        "sudo apt-get install -y -qq --no-install-recommends redis-server",
        "sudo sed -i 's/^port .*/port 6380/' /etc/redis/redis.conf",
        "sudo systemctl restart redis-server",
    ],
    "ufw": ["sudo ufw allow 22/tcp && sudo ufw allow 80 comment 'web site'", "sudo ufw --force enable"],
    "postgresql": [
        "sudo apt-get install -y -qq --no-install-recommends postgresql",
        {"run": "sudo -u postgres psql -c 'CREATE ROLE shop'", "undo": "sudo -u postgres psql -c 'DROP ROLE shop'"},
        "echo 'host all shop 10.0.0.0/8 md5' | sudo tee -a /etc/postgresql/15/main/pg_hba.conf",
        "sudo systemctl reload postgresql",
    ],
}


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.sample(5)
async def test_a_job_leaves_no_trace(bench, shop, name):
    twin = portrait(shop)
    done = await do(bench, shop, *JOBS[name])
    assert portrait(shop) != twin
    assert "irreversible" not in marks(done)
    undone = await bench.undo()
    assert (undone.exit_code, told(undone)[-1], portrait(shop) ^ twin) == (0, "Undone.", set()), shown(undone)
    assert (await bench.undo()).codes[-1] == "run.nothing_to_undo"


@pytest.mark.parametrize(("login", "job"), [("-pw", "release with a link"), ("-root", "new unit")])
@pytest.mark.sample(1)
async def test_other_logins_undo_from_a_later_process(bench, shop, login, job):
    twin = portrait(shop)
    await do(bench, shop, *JOBS[job], login=login)
    await bench.restart()
    undone = await bench.undo(*[{"choice": "submit", "value": PASSWORD}] * (login == "-pw"))
    assert (undone.exit_code, portrait(shop) ^ twin) == (0, set()), told(undone)


async def test_what_a_script_changed_goes_back_only_once_a_person_has_seen_it(bench, shop):
    twin = portrait(shop)
    assert marks(await do(bench, shop, "sudo tune", "sudo touch /opt/mark")) == ["irreversible", "reversible"]
    changed = portrait(shop)
    refused = await bench.undo()
    assert (refused.exit_code, refused.codes, portrait(shop)) == (1, ["undo.needs_a_look"], changed)
    doubts = {item.message for item in refused.of(ev.UndoPreview)[0].items if item.unexplained}
    assert doubts == {"Restore /etc/issue", "Remove /etc/tuned.conf"}
    assert (await bench.undo(agreed="another")).codes == ["undo.preview_outdated"]
    assert (await bench.undo(agreed=refused.of(ev.UndoPreview)[0].id)).exit_code == 0
    assert portrait(shop) == twin


@pytest.mark.parametrize(
    "name", ["redis", pytest.param("ufw", marks=MINUTES), pytest.param("postgresql", marks=MINUTES)]
)
async def test_a_package_goes_and_its_data_stays(bench, fresh_server, name):
    server = fresh_server
    if name == "ufw":
        server.install("ufw")
    twin = portrait(server)
    done = await do(bench, server, *PACKAGE_JOBS[name])
    write = {"redis": "redis-cli -p 6380 set a b", "postgresql": "sudo -u postgres createdb later", "ufw": "true"}[name]
    server.sh(write)
    undone = await bench.undo()
    assert (undone.exit_code, told(undone)[-1]) == (0, "Undone."), shown(undone)
    differences = portrait(server) ^ twin
    if name == "ufw":  # It rewrites its own files, comments and all.
        assert {line for line in differences if "etc/ufw/user" not in line} == set()
        assert "(None)" in server.sh("ufw show added")
        return
    assert marks(done)[0] == "partly"
    theirs = r"redis|postgres|ssl|etc/(passwd|group|g?shadow)$|etc/(perl|locale|default/locale|alternatives|logrotate)"
    assert {line for line in differences if not (re.search(r"(^| )etc/", line) and re.search(theirs, line))} == set()
    kept = {"redis": "grep -qx 'port 6379' /etc/redis/redis.conf; test -s /var/lib/redis/dump.rdb"}
    server.sh(kept.get(name, "test $(ls /var/lib/postgresql/15/main/base | wc -l) = 4"))
