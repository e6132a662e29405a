import random
from dataclasses import replace

import pytest

from surefoot.policy.shell.forms import FORMS, SHELLS
from surefoot.policy.shell.lifecycle import Lifecycle, is_conditional, lifecycle_of

WRAPPERS = [
    "{}",
    "sudo {}",
    "sudo -E -u root {}",
    "sudo sh -c '{}'",
    "cd /tmp && sudo env A=b timeout 5 {} || true",
    "(sleep 2; sudo {}) >/dev/null 2>&1 &",
    "nohup sudo bash -c 'sleep 2 && {}' &",
    "sudo systemd-run --on-active=5 --unit later {}",
    "su root -c '{}'",
    "find /run/flag -exec sh -c '{}' ';'",
    "runuser --command='{}' root",
    "sudo -D /tmp timeout -s KILL 60 {}",
    "nohup env -C /tmp ionice -c idle taskset -c 0 {}",
    "sudo systemd-inhibit --what shutdown --why 'reboot later' chronic {}",
    "flock -w 5 /run/lock/x sh -c 'A=b {}'",
    "echo '{}' | sudo at now + 1 minute",
]
MENTIONS = [
    "echo {}",
    "grep '{}' /var/log/syslog",
    "sudo -E grep -r '{}' /etc",
    "nohup echo {} &",
    "ssh other '{}'",
    "ssh other sudo {}",
    "docker exec box {}",
    "sudo chroot /mnt {}",
    "cat >/tmp/x <<'END'\n{}\nEND",
    "true # {}",
    "alias x='{}'",
]


def names(text):
    return frozenset(text.split())


CASES = {
    "systemctl stop nginx cron.service": Lifecycle(stops=names("nginx cron")),
    "systemctl --now disable nginx": Lifecycle(stops=names("nginx")),
    "systemctl mask --now --job-mode replace nginx": Lifecycle(stops=names("nginx")),
    "service nginx stop": Lifecycle(stops=names("nginx")),
    "/etc/init.d/nginx stop": Lifecycle(stops=names("nginx")),
    "/usr/sbin/nginx -c /etc/n.conf -s quit": Lifecycle(stops=names("nginx")),
    "apt-get -o A=b -y purge redis-server": Lifecycle(stops=names("redis-server redis")),
    "dpkg -r postgresql-15": Lifecycle(stops=names("postgresql-15 postgresql")),
    "dnf remove -y nginx-doc": Lifecycle(stops=names("nginx-doc")),
    "systemctl enable --now shop@1": Lifecycle(starts=names("shop@1")),
    "rc-service shop restart": Lifecycle(starts=names("shop")),
    "systemctl reload nginx": Lifecycle(reloads=names("nginx")),
    "nginx -s reload": Lifecycle(reloads=names("nginx")),
    **dict.fromkeys(
        ["reboot", "/sbin/reboot -f", "shutdown -r +1 bye", "systemctl reboot", "systemctl kexec", "init 6"],
        Lifecycle(reboots=True),
    ),
    **dict.fromkeys(["poweroff", "shutdown -h now", "systemctl halt", "telinit 0"], Lifecycle(powers_off=True)),
    **dict.fromkeys(
        ["usermod -aG docker ops", "gpasswd -d ops adm", "adduser ops docker", "usermod --groups=a ops"],
        Lifecycle(changes_groups=True),
    ),
}


def of(command, **variables):
    return replace(lifecycle_of(command, variables), delay=0, detaches=False, at_boot=frozenset())


@pytest.mark.parametrize("command", CASES)
def test_a_command_counts_where_it_runs_on_this_host(command):
    for wrapper in WRAPPERS:
        assert of(wrapper.format(command)) == CASES[command], wrapper
    for mention in MENTIONS:
        assert of(mention.format(command)) == Lifecycle(), mention


@pytest.mark.parametrize(
    "command",
    [
        "systemctl disable nginx",
        "systemctl --user stop app",
        "systemctl -H other reboot",
        "systemctl status reboot.target",
        "systemctl stop $(cat names)",
        'systemctl stop "$unknown"',
        "shutdown -c",
        "shutdown -k -r now",
        "reboot --help",
        "last reboot",
        "command -v reboot",
        "sudo -l reboot",
        "systemd-run --unit reboot true",
        "timeout -s KILL 5 grep reboot log",
        "test -f /var/run/reboot-required",
        "apt-get -s remove nginx",
        "dpkg -l nginx",
        "usermod -s /bin/sh ops",
        "adduser --system --home /srv shop",
        "nginx -s",
        "if (",
    ],
)
def test_what_only_looks_alike_does_not_count(command):
    assert of(command) == Lifecycle()


def test_no_chain_of_launchers_hides_a_command_or_passes_a_value_for_one():
    chance = random.Random(1)
    for _ in range(200):
        words = []
        for name in chance.sample(sorted(FORMS.keys() - {"su", "runuser", *SHELLS}), 3):
            form = FORMS[name]
            options = [f"-{letter}" for letter in form.letters] + [f"--{each}" for each in form.names.split()]
            options = [each for each in options if (name, each) not in (("flock", "-c"), ("flock", "--command"))]
            chosen = chance.sample(options, min(len(options), chance.randrange(3)))
            words += [name, *(f"{each} poweroff" for each in chosen), *["1"] * form.operands]
        command = " ".join([*words, "systemctl stop shop"])
        assert of(command) == Lifecycle(stops=names("shop")), command


def test_known_variables_loops_and_patterns_name_services():
    assert of('systemctl stop "$name"', name="shop").stops == {"shop"}
    assert of("for s in a b; do sudo systemctl restart $s; done").starts == {"a", "b"}
    assert of("systemctl stop 'worker@*'").stops == {"worker@*"}


def test_the_last_word_on_a_service_holds():
    assert of("systemctl stop a b; systemctl start a.service") == Lifecycle(stops=names("b"), starts=names("a"))
    assert of("service a start").then(of("service a stop")) == Lifecycle(stops=names("a"))


@pytest.mark.parametrize(
    ("command", "delay", "conditional"),
    [
        ("sudo reboot", 0, False),
        ("echo 'if so, sleep 9 && go'; sudo reboot # or || not", 0, False),
        ("(sleep 1m 5; sudo reboot) &", 65, False),
        ("sudo systemd-run --on-active=2min reboot", 120, False),
        ("sudo sh -c 'sleep 2 && reboot'", 2, True),
        ("if test -e x; then reboot; fi", 0, True),
        ("{ test -e x || reboot; }", 0, True),
    ],
)
def test_when_and_whether_a_reboot_comes(command, delay, conditional):
    assert (lifecycle_of(command).delay, is_conditional(command)) == (delay, conditional)


@pytest.mark.parametrize(
    ("command", "detaches"),
    [
        ("nohup ./worker >log 2>&1 &", True),
        ("sudo -u app sh -c './worker &'", True),
        ("sudo docker compose -f shop.yml up -d", True),
        ("supervisorctl restart worker", True),
        ("tmux new -d ./worker", True),
        ("docker pull nginx && docker image prune -f", False),
        ("./migrate >log 2>&1 && echo 'a & b'", False),
    ],
)
def test_what_is_left_running_beside_the_services(command, detaches):
    assert lifecycle_of(command).detaches is detaches
