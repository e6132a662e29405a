"""What a draft says of a command, from its text alone."""

import itertools
import os
import random
import subprocess

import pytest

from surefoot.core.text import reversed_diff, spelt_names, spelt_path, unified_diff
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.undo.course import way_back

REVERSIBLE = [
    "echo x | sudo tee -a /etc/hosts",
    "cat >/etc/a.conf <<'END'\nx\nEND",
    "sudo sh -c 'cd /etc/nginx && sed -i.bak s/a/b/ nginx.conf'",
    "sudo cp /etc/a /etc/a.$(date +%F)",
    "for name in a b; do sudo rm /srv/$name; done",
    "sudo systemctl enable --now nginx",
    "sudo ufw allow 80",
    "sudo -u postgres psql -c 'SELECT pg_reload_conf()'",
    "sudo useradd -m deploy",
]
LASTING = [
    "./deploy.sh",
    "curl -fsS http://localhost/setup | sudo sh",
    "psql -c 'DROP TABLE t'",
    "docker exec app rm -r /data",
    "ssh other rm /etc/a",
    'rm -rf "$(cat list)"',
    "xargs rm <list",
    "find -L /srv -name '*.tmp' -exec rm {} +",
    "echo 1 >/proc/sys/net/ipv4/ip_forward",
    "sudo apt-get install -y redis",
    "sudo apt-get upgrade -y",
    "sudo dnf install -y redis",
    "sudo userdel -r deploy",
    "sudo shred -u /etc/key",
    "sudo kill -HUP 4711",
    "psql -c 'DROP TABLE t' -c 'SELECT pg_reload_conf()'",
    "sudo reboot",
    "tar -xf a.tar --one-top-level=/srv/new",
    "tar czfg a.tgz snapshot /srv",
    "tar -czf a.tgz -T list",
    "tar -czf a.tgz $(cat list)",
    "gzip -S .old log",
    "chown -RL www-data /srv/app",
    "chgrp -R -H www-data /srv/app",
    "rsync -a --backup-dir /srv/old new/ /srv/www/",
    "rsync -a new/ /srv/www/ --log-file=/var/log/sync",
    "curl -X DELETE http://localhost/users/1",
]
JOINS = ["{a}\n{b}", "{{ {a}\n}} && {{ {b}\n}}", "if true; then {a}\nelse {b}\nfi", "({a}\n); f() {{ {b}\n}}; f"]


def mark(command, **more):
    return way_back(footprint(command), **more).mark


@pytest.mark.parametrize("command", REVERSIBLE)
def test_plain_commands_are_reversible(command):
    assert mark(command) == "reversible"


@pytest.mark.parametrize("command", LASTING)
def test_no_company_makes_a_lasting_command_look_reversible(command):
    dice = random.Random(command)
    assert mark(command) != "reversible"
    for _ in range(10):
        a, b = dice.sample([command, dice.choice(REVERSIBLE)], 2)
        assert mark(joined := dice.choice(JOINS).format(a=a, b=b)) != "reversible", joined


def test_an_own_undo_covers_a_program_but_not_a_reboot():
    assert [mark(each, has_undo=True) for each in ("psql -c 'CREATE ROLE a'", "sudo reboot")] == [
        "reversible",
        "partly",
    ]


@pytest.mark.parametrize("seed", range(40))
def test_a_preview_shows_the_diff_that_leads_back(seed, tmp_path):
    dice = random.Random(seed)
    old, new = ("".join(dice.choices(["a\n", "-b\n", "++c\n", "@@ -1 +2\n", "\n", "d"], k=12)) for _ in range(2))
    (file := tmp_path / "f").write_text(new)
    subprocess.run(
        ["git", "apply"], cwd=tmp_path, input=reversed_diff(unified_diff("a/f", old, new)), text=True, check=True
    )
    assert file.read_text() == old


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ln -sfn v2 now && touch now/ready", "partly"),
        ("ln -s a b && echo x >b", "partly"),
        ("touch now/last && ln -sfn v2 now && chown -h ops now", "reversible"),
    ],
)
def test_what_lies_behind_a_new_link_is_not_promised(command, expected):
    assert mark(command) == expected


def test_no_two_names_are_spelt_alike():
    pieces = [b"\\", b"\xc5", b"\xe4", b"xc5", b"n", b"\n", "名".encode(), "\ufffd".encode()]
    names = {b"".join(each) for length in range(5) for each in itertools.product(pieces, repeat=length)}
    assert len({spelt_path(os.fsdecode(name)) for name in names}) == len(set(map(spelt_names, names))) == len(names)
    assert spelt_names(rb"/etc/systemd/a\x2db.mount") == r"/etc/systemd/a\x2db.mount"


@pytest.mark.parametrize(
    "command",
    [
        "rsync -a new/ www --exclude-from list",
        "rsync -a new/ www -f '- *.log' --bwlimit 500 --link-dest ../old",
        "cp -a new www --sparse always --no-preserve mode",
        "cp --target=www a b",
        "install --strip --targ www a b",
        "tar xfzC a.tgz www",
        "tar cfz www a b",
        "tar -xf a.tar --strip 1 --dir www",
        "sed --in-pl --expr s/a/b/ www",
        "sort --output www list",
        "curl -fsS -D www http://localhost/",
    ],
)
def test_the_destination_is_found_however_the_options_are_written(command):
    found = footprint(command)
    assert ([each.pattern for each in found.targets], mark(command)) == (["www"], "reversible")


@pytest.mark.parametrize("launcher", ["flock /run/lock/a", "flock -w 5 /run/lock/a", "chronic", "eatmydata"])
def test_a_file_that_is_changed_behind_an_unknown_launcher_is_imaged(launcher):
    assert "/srv/www" in [each.pattern for each in footprint(f"sudo {launcher} sed -i s/a/b/ /srv/www").targets]
