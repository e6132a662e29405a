"""A host list's connection variables are followed, or its host is left out."""

import json

import pytest

from surefoot.runbooks.inventory import Listed, parse_hosts, with_named
from surefoot.views.words import Words
from tests.support.fleet import step, write


def listed(name="web", **variables):
    own = {f"ansible_{key}": value for key, value in variables.items()}
    return parse_hosts(json.dumps({"all": {"hosts": [name]}, "_meta": {"hostvars": {name: own}}}), "f", [])[0]


@pytest.mark.parametrize("variable", ["ssh_args", "ssh_common_args", "ssh_extra_args"])
@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("-o ProxyJump=me@gate:2", "web?ProxyJump=me@gate:2"),
        ("-oproxyjump=a,b -J c", "web?ProxyJump=a,b"),
        ("-o 'ProxyJump gate'", "web?ProxyJump=gate"),
        ("-CJgate -4", "web?AddressFamily=inet&ProxyJump=gate"),
        (r"-J 'CORP\ann#1@gate'", "web?ProxyJump=CORP%5Cann%231@gate"),
        ("-o Hostname=10.0.0.5 -p 2222 -l me", "me@web:2222?HostName=10.0.0.5"),
        ('-o ProxyCommand="ssh -W %h:%p -q me@gate"', "web?ProxyJump=me@gate"),
        ("-o ProxyCommand='ssh gate -p 2 -W [%h]:%p'", "web?ProxyJump=gate:2"),
        ("-o ProxyCommand=none", "web?ProxyJump=none"),
        ("-F /etc/site.cfg", "web?ConfigFile=/etc/site.cfg"),
        ("-C -o ControlMaster=auto -o ControlPersist=60s -o StrictHostKeyChecking=no -A -i key", "web"),
        ("", "web"),
    ],
)
def test_arguments_that_are_followed(variable, arguments, target):
    assert listed(**{variable: arguments}).target == target


@pytest.mark.parametrize(
    ("variables", "target"),
    [
        ({"port": 1, "ssh_args": "-p 2", "ssh_common_args": "-p 3"}, "web:2"),
        ({"port": 1, "ssh_common_args": "-p 3 -J a", "ssh_extra_args": "-J b"}, "web:1?ProxyJump=a"),
        ({"host": "a", "ssh_host": "b"}, "b"),
        ({"host": "a", "paramiko_host": "b"}, "a"),
        ({"host": "a", "paramiko_host": "b", "connection": "paramiko"}, "b"),
        ({"host": "::1", "ssh_common_args": "-J [::2]:22"}, "::1?ProxyJump=[::2]:22"),
        ({"host": "local"}, "ssh://local"),
        ({"name": "local", "user": "me"}, "me@local"),
        ({"name": "local"}, "local"),
        ({"connection": "ansible.builtin.local", "ssh_common_args": "-J gate"}, "local"),
    ],
)
def test_variables_win_as_in_ansible(variables, target):
    assert listed(**variables).target == target


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("ssh_common_args", "-o ProxyCommand='nc -x proxy %h %p'", "is_code"),
        ("ssh_common_args", "-o ProxyCommand='ssh -W %h:%p gate; id'", "is_code"),
        ("ssh_common_args", "-o ProxyCommand='ssh -W other:22 gate'", "is_code"),
        ("ssh_common_args", "-o ProxyCommand='ssh -F other -W %h:%p gate'", "is_code"),
        ("ssh_common_args", "-o ProxyCommand='ssh -W %h:%p $(id)'", "is_code"),
        ("ssh_executable", "tsh", "is_code"),
        ("paramiko_proxy_command", "nc %h %p", "is_code"),
        ("ssh_extra_args", "-J '$(id)'", "not_followed"),
        ("ssh_extra_args", "-o ProxyJump=-oProxyCommand=id", "not_followed"),
        ("ssh_extra_args", "-o CanonicalDomains=b.example", "not_followed"),
        ("ssh_extra_args", "-o ConfigFile=x", "not_followed"),
        ("ssh_extra_args", "-o KnownHostsCommand=id", "not_followed"),
        ("ssh_extra_args", "-p many", "not_followed"),
        ("ssh_extra_args", "-l 'a;b'", "not_followed"),
        ("ssh_extra_args", "other-host", "not_followed"),
        ("ssh_args", "-o ProxyJump={{ gate }}", "unreadable"),
        ("ssh_args", {"__ansible_vault": "x"}, "unreadable"),
        ("ssh_args", ["-J", "gate"], "unreadable"),
        ("ssh_args", "-o 'ProxyJump=gate", "unreadable"),
        ("ssh_args", "-o ProxyJump", "unreadable"),
        ("ssh_args", "-Z", "unreadable"),
    ],
)
def test_what_is_not_followed_leaves_the_host_out(variable, value, reason):
    host = listed(**{variable: value})
    assert (host.target, host.left_out.code) == ("", f"runbook.route_{reason}")
    for language in ("en", "zh"):
        assert f"ansible_{variable}" in Words(language)(host.left_out.code, **host.left_out.values)


def test_a_deeper_group_wins_and_then_the_higher_priority():
    def group(address, *children, **more):
        return {"hosts": ["web"], "children": children, "vars": {"ansible_host": address, **more}}

    wide = {"a": group("a", "z"), "b": group("b", "z"), "c": group("c", "z"), "z": group("wide")}
    deep = {"d": group("d", "e"), "e": group("e", "f"), "f": group("deep")}
    assert parse_hosts(json.dumps(wide | deep), "f", [])[0].target == "deep"
    ranked = {"a": group("first", ansible_group_priority=10), "b": group("b")}
    assert parse_hosts(json.dumps(ranked), "f", [])[0].target == "first"


def test_names_that_differ_in_case_are_two_hosts():
    assert with_named(parse_hosts("shop\nShop\nshop\n", "f", []), ["SHOP", "Shop"])[2:] == [Listed("SHOP")]


async def test_the_same_address_at_another_site(site, sshd, fresh_server):
    """The address leads to `sshd` from here, and to the server itself from the server."""
    server, made = fresh_server, site.folder / "made"
    server.sh(f"printf 'Port 22\\nPort {sshd.port}\\n' >/etc/ssh/sshd_config.d/ports.conf; systemctl restart ssh")
    server.sh(f"mkdir -p {site.folder}")
    site.ssh_config = site.folder / "config"
    site.ssh_config.write_text(
        f"Host 127.0.0.1\n StrictHostKeyChecking accept-new\n IdentityFile {sshd.key}\nHost *\nInclude {server.config}"
    )
    here = f"ansible_host=127.0.0.1 ansible_port={sshd.port} ansible_user=root ansible_ssh_common_args="
    site.list.write_text(f"far {here}'-o ProxyJump=web'\ncode {here}'-o ProxyCommand=\"touch {made}\"'\n")
    site.book(step("Mark", write("x", str(made)), check=f"test -e {made}"))
    outcome = await site.apply(cwd="/")
    assert (outcome.statuses, outcome.reason("code")) == (["changed", "left_out"], "runbook.route_is_code")
    assert server.sh(f"cat {made}") == "x" and not made.exists()
    await site.undo(outcome.rollout.id)
    assert server.run(f"test -e {made}").returncode == 1
