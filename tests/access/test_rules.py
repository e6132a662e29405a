"""The timer's inverse of random firewall changes, on a real server, with someone else's rules added afterwards."""

import random

import pytest

from surefoot.hosts import open_host
from tests.access.kit import EVERYTHING

CLEAR = "nft flush ruleset"
SHOW = "iptables -S; iptables -t nat -S; nft list tables | grep inet | sort | while read t; do nft list $t; done"
IPTABLES = "iptables -N own; iptables -A own -j RETURN; iptables -A INPUT -j own"
NFT = """nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }; add chain inet t own
add set inet t admins { type ipv4_addr; elements = { 192.0.2.1, 192.0.2.2 }; }
add rule inet t in ip saddr @admins jump own'"""


def iptables_rule(dice):
    return f"-p udp --dport {dice.randint(1, 4)} -m comment --comment 'a \"b\"' -j {dice.choice(['DROP', 'ACCEPT'])}"


def nft_rule(dice):
    return f'udp dport {dice.randint(1, 4)} counter {dice.choice(["drop", "accept"])} comment \\"a b\\"'


def iptables_change(dice):
    name = f"new{dice.randint(1, 2)}"
    return "iptables " + dice.choice(
        [
            f"-A INPUT {iptables_rule(dice)}",
            f"-I INPUT {dice.randint(1, 3)} {iptables_rule(dice)}",
            f"-R INPUT 2 {iptables_rule(dice)}",
            f"-D INPUT {dice.randint(1, 4)}",
            "-F; iptables -X",
            "-P FORWARD DROP",
            f"-N {name}; iptables -A {name} -j RETURN; iptables -I INPUT -j {name}",
            "-t nat -A PREROUTING -p udp -j ACCEPT",
        ]
    )


def nft_change(dice):
    return "nft " + dice.choice(
        [
            f"add rule inet t in {nft_rule(dice)}",
            f"insert rule inet t in {nft_rule(dice)}",
            f"delete rule inet t in handle {dice.randint(4, 9)}",
            "flush chain inet t in",
            "flush ruleset",
            "add element inet t admins { 192.0.2.9 }",
            "delete element inet t admins { 192.0.2.1 }",
            "'add chain inet t fw { type filter hook forward priority 0; policy drop; }'",
            "'add table inet u; add set inet u s { type inet_service; }; add chain inet u c\n"
            "add rule inet u c udp dport @s'",
        ]
    )


def in_order(text):
    """The order of a table's chains and sets means nothing."""
    blocks = text.replace("\n\n", "\n").replace("\t}\n", "\t}\n\0").replace("{\n\tchain", "{\n\0\tchain")
    return sorted(blocks.replace("{\n\tset", "{\n\0\tset").split("\0"))


@pytest.mark.timeout(900)
async def test_the_inverse_leaves_what_others_added(fresh_server):
    server = fresh_server
    host = open_host("web", cwd=None, ssh_config=server.config, ask=None, emit=print)
    for seed in range(150 if EVERYTHING else 2):
        dice, timer = random.Random(seed), host.timer(f"t{seed}")
        start = [CLEAR, IPTABLES, NFT]
        start += [f"iptables -A INPUT {iptables_rule(dice)}; nft add rule inet t in {nft_rule(dice)}" for _ in range(4)]
        theirs = "iptables -A OUTPUT -p udp --dport 9 -j DROP; nft add table inet z; nft add chain inet z c"
        expected = server.sh("\n".join((*start, theirs, SHOW)))
        server.sh("\n".join(start))
        changes = [[dice.choice([iptables_change, nft_change])(dice) for _ in range(3)] for _ in range(2)]
        for change in changes:
            assert (await timer.arm("command", (), "", 600, sudo=True)).phases == {"open"}
            server.run("\n".join(change))
            await timer.order("close")
        server.sh(theirs)
        report = await timer.order("restore")
        assert (in_order(server.sh(SHOW)), report.left) == (in_order(expected), []), (seed, changes)
        await timer.release()
    await host.close()
