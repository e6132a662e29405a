"""Which commands arm the timer."""

import pytest

from surefoot.policy.shell.access import reach_of_command
from tests.policy.test_lifecycle import MENTIONS, WRAPPERS

CASES = {
    "sed -i s/22/23/ /etc/ssh/sshd_config": "sshd",
    "cp new.conf /etc/ssh/sshd_config.d/": "sshd",
    "systemctl restart ssh": "sshd",
    "systemctl disable ssh.socket": "sshd",
    "service sshd reload": "sshd",
    "pkill -HUP sshd": "sshd",
    "rm /etc/ssh/*": "sshd",
    "chmod -R 777 /etc": "sshd",
    "rm -rf /root/.ssh": "keys",
    "chown -R www-data /home/ops": "keys",
    "truncate -s 0 /var/lib/jenkins/.ssh/authorized_keys": "keys",
    "touch /etc/nologin": "pam",
    "pam-auth-update --enable x": "pam",
    "install -m 440 rule /etc/sudoers.d/ops": "sudo",
    "usermod -L ops": "account",
    "ufw --force enable": "firewall",
    "iptables -P INPUT DROP": "firewall",
    "nft -f /srv/rules": "firewall",
    "systemctl enable nftables": "firewall",
    "ip link set eth0 down": "network",
    "netplan apply": "network",
}
HARMLESS = [
    "sudo systemctl restart nginx",
    "sudo apt-get install -y redis-server",
    "sudo useradd -r shop",
    "cat /etc/ssh/sshd_config >/tmp/copy",
    "sudo sshd -t && touch checked",
    "sudo iptables -S >rules; ip address >addresses",
    "sudo nft -c -f /etc/nftables.conf",
    "cp /srv/app.tar ~; tar xf app.tar -C .",
    "echo 'Host a' >>~/.ssh/config",
    "sudo sed -i s/a/b/ /etc/nginx/*.conf",
    "sudo sh -c 'echo a >/etc/motd'",
    'rm -f "$(cat list)"',
]


@pytest.mark.parametrize("command", CASES)
def test_a_command_counts_where_it_runs_on_this_host(command):
    for wrapper in WRAPPERS[:-1]:
        assert CASES[command] in reach_of_command(wrapper.format(command)).areas, wrapper
    for mention in (each for each in MENTIONS if "nohup" not in each):  # What a launcher starts is only a guess.
        assert not reach_of_command(mention.format(command)).areas, mention


@pytest.mark.parametrize("command", HARMLESS)
def test_everyday_commands_do_not(command):
    reach = reach_of_command(command)
    assert not (reach.areas or reach.runs_script)


def test_redirections_variables_and_folders():
    assert reach_of_command("echo key >.ssh/authorized_keys").paths == ("~/.ssh/authorized_keys",)
    assert reach_of_command("sudo sh -c 'cd /etc/pam.d && echo x >>sshd'").paths == ("/etc/pam.d/sshd",)
    assert reach_of_command('sudo rm "$file"', {"file": "/etc/sudoers.d/a"}).areas == {"sudo"}


@pytest.mark.parametrize(
    "command",
    [
        *("sudo ./harden.sh", "sudo bash harden", "curl x | sudo sh", "sudo python3 a.py"),
        *("sudo tmux new -d 'ufw enable'", "sudo nsenter -t 1 -n ufw enable", "sudo at now <job"),
    ],
)
def test_a_script_may_do_anything(command):
    assert reach_of_command(command).runs_script


def test_what_waits_for_the_next_boot_loads_nothing():
    assert not reach_of_command("sudo systemctl enable nftables").loads
    assert reach_of_command("sudo systemctl enable --now nftables").loads == {"firewall"}


@pytest.mark.parametrize(
    ("command", "loads"),
    [
        ("sudo systemd-run systemctl restart ssh", {"sshd", "sshd_start"}),
        ("sudo systemctl reload ssh", {"sshd"}),
        ("sudo systemd-run --on-active=20 systemctl restart ssh", set()),
        ("echo 'systemctl restart ssh' | sudo at now + 5 minutes", set()),
        ("sudo sh -c 'iptables-save >/etc/iptables/rules.v4'", {"firewall"}),
        ("sudo nft list ruleset | sudo tee /etc/nftables.conf", {"firewall"}),
    ],
)
def test_a_restart_for_later_loads_nothing_and_saved_rules_are_loaded(command, loads):
    assert reach_of_command(command).loads == loads
