import pytest

from surefoot.core.settings import Permission
from surefoot.core.values import UsageError
from surefoot.policy.gate import (
    CallTool,
    ChangeFile,
    ListPath,
    ReadPath,
    RunCommand,
    Standing,
    judge,
)
from surefoot.policy.rules import validate_rule
from surefoot.views.words import Words

OWN = "/home/op/.config/surefoot"


def verdict(intent, tier="manual", **standing):
    intent = RunCommand(intent) if isinstance(intent, str) else intent
    result = judge(intent, Standing(Permission(tier), **{"cwd": "/srv/app", "protected": (OWN,), **standing}))
    assert all(Words(language)(result.reason.code, **result.reason.values) for language in ("en", "zh"))
    return result


def decide(intent, tier="manual", **standing):
    return verdict(intent, tier, **standing).decision


@pytest.mark.parametrize(
    ("intent", "expected"),
    [
        ("df -h", "run run run run"),
        (ReadPath("/etc/passwd"), "run run run run"),
        (ListPath("/root/.ssh"), "run run run run"),
        (CallTool("look", "{}", read_only=True), "run run run run"),
        ("sudo ss -tlnp", "ask ask ask run"),
        (ReadPath("/var/log/secure", sudo=True), "ask ask ask run"),
        (ReadPath("../../etc/shadow"), "ask ask ask run"),
        (ReadPath("~/.ssh/deploy"), "ask ask ask run"),
        ("touch a", "refuse ask ask run"),
        (CallTool("deploy", "{}", read_only=False), "refuse ask ask run"),
        (ChangeFile("app.conf"), "refuse ask run run"),
        (ChangeFile("/dev/shm/a"), "refuse refuse refuse refuse"),
        (ChangeFile("/etc/nginx/nginx.conf", sudo=True), "refuse ask ask run"),
        *[
            (ChangeFile(path), "refuse ask ask run")
            for path in (
                "~/.ssh/authorized_keys",
                "/etc/cron.d/a",
                "/root/.bashrc",
                "/etc/pam.d/su",
                ".git/hooks/a",
            )
        ],
        (ChangeFile("/etc/systemd/system/a.service.d/b.conf"), "refuse ask ask run"),
        *[
            (ChangeFile(path), "refuse refuse refuse refuse")
            for path in (
                "/etc/passwd",
                "//etc/./sudoers.d/a",
                "/private/etc/sudoers",
                "../../boot/a",
                "/proc/sys/a",
            )
        ],
        (ChangeFile(f"{OWN}/config.toml"), "refuse refuse refuse refuse"),
        (ReadPath("~/.config/surefoot/config.toml"), "refuse refuse refuse refuse"),
        (ListPath(OWN), "refuse refuse refuse refuse"),
        (ReadPath(f"{OWN}-notes/a"), "run run run run"),
    ],
    ids=str,
)
def test_the_tiers(intent, expected):
    assert [decide(intent, tier) for tier in Permission] == expected.split()


def test_a_grant_covers_that_action_alone_and_overrides_no_refusal():
    grants = frozenset({verdict("touch a").grant, verdict(ChangeFile("a")).grant})
    assert decide("touch a", grants=grants) == decide(ChangeFile("/srv/app/a"), grants=grants) == "run"
    assert decide("touch a b", grants=grants) == decide(ChangeFile("a", sudo=True), grants=grants) == "ask"
    assert decide("touch a", "readonly", grants=grants) == "refuse"
    assert decide("touch a", grants=grants, planning=True) == "refuse"
    assert decide("touch a", grants=grants, deny=("touch",)) == "refuse"


def test_reads_with_sudo_ask_once_and_secrets_still_ask():
    first = verdict("sudo ls /root")
    assert first.once and first.sudo and not first.change
    grants = frozenset({first.grant})
    assert decide("sudo lsof -i", grants=grants) == decide(ReadPath("/a", sudo=True), grants=grants) == "run"
    assert decide("sudo rm a", grants=grants) == "ask"
    secret = verdict("sudo cat /etc/shadow", grants=grants)
    assert (secret.decision, secret.once) == ("ask", False)


@pytest.mark.parametrize(
    "path",
    """/etc/rsyncd.secrets /etc/pgbouncer/userlist.txt /var/lib/rabbitmq/.erlang.cookie /etc/passwd-s3fs
    /etc/rsync.password ~/.passwd-ossfs /etc/ppp/chap-secrets /etc/mongodb-keyfile /etc/ldap.secret ~/.vault_pass
    /var/lib/rancher/k3s/server/node-token /var/lib/etcd/member/snap/db /etc/kubernetes/kubelet.conf ~/.smbcredentials
    /etc/postfix/sasl_passwd /etc/gitlab/initial_root_password /etc/pgbouncer/* /etc/ceph/*.keyring""".split(),  # noqa: SIM905
)
def test_a_daemons_credential_file_asks(path):
    assert verdict(f"cat {path}").reason.code == "gate.secret_file"


def test_a_file_that_is_only_named_like_credentials_is_read():
    names = "/etc/passwd /etc/pam.d/common-password /etc/pgbouncer/pgbouncer.ini src/token/lexer.go app/password.py"
    assert decide(f"cat {names}") == "run"


def test_planning_refuses_and_caution_asks():
    for change in ("touch a", ChangeFile("a"), CallTool("deploy", "{}", read_only=False)):
        assert decide(change, "full", planning=True) == "refuse"
        assert decide(change, "full", cautious=True) == "ask"
    assert decide("touch a", allow=("touch *",), cautious=True) == "ask"
    assert decide("ls", planning=True, cautious=True) == "run"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "cat /etc/shadow",
            "head -1 < /etc/shadow",
            "cat /etc/sha*",
            "cat /etc/*",
            "cat /e?c/../etc/{hosts,shadow}",
        ),
        *("grep -r root /etc", "rg root /", "cd /etc && grep -rn root", "cd /etc; cat shadow", "grep -r a ~"),
        *(
            "cat ~/.ssh/id_ed25519",
            'cat "$HOME"/.aws/credentials',
            "tail /home/*/.ssh/*",
            "cat .env",
            "cat .e*",
        ),
        *(
            "f=/etc/shadow; sed 1q $f",
            "for f in /etc/hosts /etc/shadow; do cat $f; done",
            "cat $(echo /etc/shadow)",
        ),
        *("find /etc -type f -exec cat {} +", "find / -name '*.key' | xargs cat", "grep -f/etc/shadow a"),
        *(
            "sh -c 'base64 /etc/ssl/private/a'",
            "getent shadow root",
            "strings /proc/1/environ",
            "diff -r /etc /tmp",
        ),
        *(
            "openssl rsa -in site.key",
            "kubectl get secret db -o yaml",
            "git show HEAD:.env",
            "jq . /srv/a.tfstate",
        ),
        *(f"cat {OWN}/config.toml", f"ls {OWN}", "cat ~/.config/sure*/*", "cat /proc/self/root/etc/shadow"),
    ],
)
def test_reading_a_secret_asks(command):
    assert verdict(command).reason.code == "gate.secret_file"
    assert decide(command, "full") == "run"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "grep -r listen /etc/nginx",
            "ls -l /etc/shadow",
            "stat ~/.ssh/id_rsa",
            "test -f .env",
            "du -sh /etc /home/*",
        ),
        *(
            "cat /etc/*release",
            "cat /etc/ssh/sshd_config ~/.ssh/id_rsa.pub ~/.ssh/config",
            "cat .env.example",
        ),
        *(
            "grep /etc/shadow /var/log/audit.log",
            "grep -rn ssl.key .",
            "jq .key a.json",
            "find / -name '*.key'",
        ),
        *(
            "find /etc -name '*.list' -exec cat {} +",
            "grep -r --include='*.list' deb /etc",
            "cat /proc/*/status",
        ),
        *(
            "kubectl get secrets",
            "sha256sum site.key",
            "cat ~/*.txt",
            'cat "/var/log/$name.log"',
            "ls -a ~/.config",
        ),
    ],
)
def test_an_ordinary_read_does_not(command):
    assert decide(command) == "run"


ALLOW = ("systemctl restart nginx", "touch /tmp/*", "docker restart *")


@pytest.mark.parametrize(
    "command",
    [
        *("systemctl restart nginx", "sudo /usr/bin/systemctl restart 'nginx'", "sh -c 'touch /tmp/a'"),
        *(
            "nginx -t && systemctl restart nginx 2>&1 | tail",
            "docker restart a b",
            "docker ps -q | xargs docker restart",
        ),
    ],
)
def test_an_allow_rule_runs_a_change(command):
    assert verdict(command, allow=ALLOW).reason.code == "gate.allowed_by_rule"
    assert decide(command, "readonly", allow=ALLOW) == "refuse"


@pytest.mark.parametrize(
    "command",
    [
        *("systemctl restart nginx sshd", "systemctl restart nginx; rm a", "systemctl restart nginx > a"),
        *("./systemctl restart nginx", "PATH=/tmp systemctl restart nginx", "systemctl restart $unit"),
        *("docker restart $(rm a)", "touch /tmp/../etc/nologin", "touch /tmp/a /etc/b", 'touch "/tmp/$a"'),
        *("nohup systemctl restart nginx", "docker restart $(cat /etc/shadow)", "/tmp/sudo docker restart a"),
        *("docker exec web systemctl restart nginx", "sudo cat /root/a && docker restart a"),
    ],
)
def test_an_allow_rule_covers_nothing_more(command):
    assert decide(command, allow=ALLOW) == "ask"


DENY = ("rm -rf *", "reboot", "systemctl stop sshd", "cat /srv/private/*")


@pytest.mark.parametrize(
    "command",
    [
        *("rm -rf a", "rm -fr a", "rm a -r -f", "/bin/rm -rvf a", "\\r'm' -rf a", "rm $flags a", "reboot -f"),
        *(
            "sudo -E env A=1 nice reboot",
            "echo $(reboot)",
            "bash -lc 'ls; reboot'",
            "su -c reboot",
            "su --command=reboot",
            "nohup sh -c 'A=1 reboot'",
            "chronic reboot",
            "nohup reboot &",
        ),
        *(
            "find . -exec rm -rf {} +",
            "ls | xargs rm",
            "a=reboot; $a",
            "$a",
            "eval 'ls; reboot'",
            'eval "$a"',
        ),
        *(
            "echo reboot | sh",
            "echo reboot | sudo -i",
            'sh -c "$a"',
            "f() { reboot; }",
            "/sbin/reb*",
            "reboot '",
        ),
        *(
            "systemctl --no-block stop sshd.service",
            "systemctl stop a sshd",
            "systemctl stop ssh?",
            "ssh a reboot",
        ),
        *(
            "cat /srv//private/a",
            'cat "$a"',
            "cd /srv && cat private/a",
            "env -S 'reboot -f'",
            "alias a=reboot",
        ),
        *("rm --recursive --force a", "trap reboot EXIT", "bash <<END\nreboot\nEND", "source <(echo reboot)"),
    ],
)
def test_a_deny_rule_wins_in_every_tier(command):
    assert {decide(command, tier, deny=DENY, allow=("*",)) for tier in ("manual", "full")} == {"refuse"}


@pytest.mark.parametrize(
    "command",
    [
        *(
            "rm a",
            "echo reboot",
            "last reboot",
            "docker rm -f a",
            "systemctl stop nginx",
            "systemctl status $a",
        ),
        *("cat > a <<'END'\nreboot\nEND", "bash deploy.sh", 'cp "$a" b', 'nohup ./server --port "$port" &'),
        *("sudo -E apt-get install -y a", "mkdir -p ${a:-/srv}/b"),
    ],
)
def test_a_deny_rule_leaves_the_rest(command):
    assert decide(command, "full", deny=DENY) == "run"


@pytest.mark.parametrize("rule", ["", "  ", "ls | rm", "a && b", "echo > a", "A=1 ls", "rm 'a", "rm $HOME", "'rm a'"])
def test_a_rule_that_can_never_match_is_refused(rule):
    with pytest.raises(UsageError) as error:
        validate_rule(rule)
    assert Words()(error.value.phrase.code, **error.value.phrase.values)


def test_a_rule_may_quote_what_the_shell_would_read():
    validate_rule("logger 'a; b'")
    assert decide('logger "a; b"', allow=("logger 'a; b'",)) == "run"
