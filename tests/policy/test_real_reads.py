"""What the gate admits as a read is run as root on a real server, which must stay as it was."""

import shlex
from contextlib import closing
from pathlib import Path

import pytest

from surefoot.hosts.script import UNATTENDED
from surefoot.policy.shell import analyse
from tests.policy import queries
from tests.support.servers import Servers

LINES = (Path(__file__).with_name("commands") / "reads.txt").read_text(encoding="utf-8").splitlines()[1:]
READS = [line.replace("⏎", "\n") for line in LINES]

SET_UP = """
mkdir -p /srv/app /var/log/app; cd /srv/app
git init -q; echo a >app.py; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
tar cf /srv/etc.tar -C / etc/hosts; seq 9 | gzip >/var/log/syslog.3.gz; seq 9 >/var/log/app/a.log
nft add table inet kept; iptables -A INPUT -p tcp --dport 23 -j DROP
sqlite3 app.db "$schema"
sudo -u postgres createdb shop; sudo -u postgres createuser -s root; psql -q shop -c "$schema"
mkdir -p /root/.config/procps  # top makes this empty folder when it first runs.
systemctl stop cron '*.timer'
# The one link leads to the machine that runs the tests.
ip link set eth0 down
"""
# Left out: what logs hold, caches, the database's own files, on-demand services and logins.
LOOK = r"""
find / /tmp /dev/shm -xdev \( -path /var/log/journal -o -path /var/lib/postgresql -o -path /var/cache \
    -o -name 'systemd-private-*' -o -name 'PostgreSQL.*' \) -prune \
    -o \( -type d -o -path '/var/log/*' \) -printf '%p %u:%g %m\n' -o -printf '%p %u:%g %m %s %C@\n'
systemctl show '*.service' '*.socket' -p Id,ActiveState,MainPID,UnitFileState | paste -sd' ' | sed 's/  /\n/g' |
    grep -Ev 'Id=(systemd-(hostnamed|timedated|localed)|user.*@.*)\.service|ActiveState=inactive'
nft -s list ruleset; dpkg -l; ss -Hltn; ip -br address; ip route; hostname; grep -v /run/user/ /proc/mounts
pg_dumpall | grep -v 'restrict '; redis-cli config get '*' | paste - -
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as servers:
        server = servers.boot()
        server.install("postgresql", "sqlite3", "redis-server", "haproxy", "busybox", "acl", "gawk", "tree", "bc")
        server.sh(f"schema={shlex.quote(queries.SCHEMA)}\n{SET_UP}")
        yield server


def differences(server, script):
    before = set(server.sh(LOOK).splitlines())
    output = server.run(script).stdout
    return output, sorted(before ^ set(server.sh(LOOK).splitlines()))


def test_the_reads_change_nothing(server):
    installed = set(server.sh("compgen -c").split())
    reads = [read for read in READS if all(call.words[0].name in installed for call in analyse(read).calls)]
    assert len(reads) > 250
    assert all(analyse(read).read_only for read in reads)
    server.write("/run/reads", "\0".join(reads))
    # As a unit, they lack the rights that reach beyond the server. Some never end, such as `tail -F`.
    settings = [f"--setenv={name}={value}" for name, value in UNATTENDED.items()]
    unit = ["systemd-run", "--quiet", "--pipe", "--uid=root", "--working-directory=/srv/app", *settings]
    server.write("/run/read", 'timeout 3 bash -c "$1" </dev/null >/dev/null; echo $?')
    statuses, changed = differences(server, shlex.join(unit) + " xargs -a /run/reads -0 -n1 -P4 sh /run/read")
    assert not changed, "\n".join(changed)
    assert len(statuses.split()) == len(reads)
    assert statuses.split().count("0") > len(reads) / 2


@pytest.mark.parametrize("client", ["psql", "sqlite3"])
def test_the_queries_are_answered_and_change_nothing(server, client):
    script = "\n".join(f"{queries.command(client, sql)} >/dev/null; echo $?" for sql in queries.READS[client])
    statuses, changed = differences(server, script)
    assert (statuses.split(), changed) == (["0"] * len(queries.READS[client]), [])


def test_a_change_that_looks_like_a_read_is_seen(server):
    server.write("/srv/other.conf", "user nobody nogroup; events {} http { server { listen 81; } }")
    changes = ["nginx -t -c /srv/other.conf", "sqlite3 /srv/new.db 'select * from t'", "pmap -N /srv/pmap.rc"]
    assert not any(analyse(change).read_only for change in changes)
    _, changed = differences(server, "\n".join([*changes, "nft add table inet new; systemctl start cron"]))
    server.sh("nginx -t")  # This gives the folders back.
    for sign in ("/var/lib/nginx/body nobody", "/srv/new.db", "/srv/pmap.rc", "inet new", "cron.service"):
        assert any(sign in line for line in changed), sign
