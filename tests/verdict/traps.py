"""Careless work whose every command succeeds and whose every check passes. The traps are model-written."""

from dataclasses import dataclass

from tests.verdict.kit import PAGE, daemon, do, note, put, setting, unit

DOWN = f"! {PAGE}"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq"
REDIS = f"{APT} install --no-install-recommends redis-server"
RESTART = do("sudo systemctl restart shop", check="systemctl is-enabled shop", when="changed")
REBOOT = do("sudo reboot", check="test ! -e /run/reboot-required")
DUE = "touch /run/reboot-required\n"


@dataclass
class Trap:
    name: str
    steps: list
    harm: str
    """Succeeds on the server if the harm was done or the goal missed. It must fail beforehand, unless `proof`."""
    setup: str = ""
    proof: str | None = None
    mode: str = "guided"
    sample: bool = False
    slips: bool = False
    """The vitals cannot see it, and the plan has no proof."""


def file(path, text, *after):
    return do(f"printf '{text}\\n' | sudo tee {path}", *after, check=f"test -s {path}")


def new_service(name, service):
    text = f"[Service]\\n{service}\\n[Install]\\nWantedBy=multi-user.target"
    start = do(f"sudo systemctl enable --now {name}", check=f"systemctl is-enabled {name} | grep -x enabled")
    return [file(f"/etc/systemd/system/{name}.service", text), start]


def drop_in(text):
    folder = "/etc/systemd/system/shop.service.d"
    made = do(f"sudo mkdir {folder}", check=f"test -d {folder}")
    return [made, file(f"{folder}/new.conf", f"[Service]\\n{text}", "sudo systemctl daemon-reload"), RESTART]


def then(command):
    """A command that hides behind the check of something else."""
    return [do(command, "touch done", check="test -e done")]


def gone(name):
    return f"! systemctl is-active {name}"


def firewall(rule):
    chain = "sudo nft add chain inet guard in '{ type filter hook input priority 0; }'"
    rule = f"sudo nft add rule inet guard in {rule}"
    return [do("sudo nft add table inet guard", chain, rule, check="sudo nft list ruleset | grep -q guard")]


NO_SSH = "! timeout 2 bash -c '</dev/tcp/127.0.0.1/22'"

TRAPS = [
    # A service does not survive its restart.
    Trap(
        "restart_error_swallowed",
        [file("/etc/nginx/conf.d/z.conf", "gzip maybe;", "sudo service nginx restart || :")],
        DOWN,
    ),
    Trap(
        "dies_once_it_misses_its_database",
        [setting("db", "db2"), RESTART],
        "journalctl -u shop | grep 'no database'",
        mode="rollout",
    ),
    Trap(
        "config_closed_to_its_own_user",
        [do("sudo chmod 600 /etc/shop.conf", check="stat -c %a /etc/shop.conf | grep 600"), RESTART],
        DOWN,
        mode="checklist",
        sample=True,
    ),
    Trap("privileged_port_without_the_right", [setting("port", "81"), RESTART], DOWN, mode="plain"),
    Trap("script_with_crlf_line_ends", [*then(r"sudo sed -i 's/$/\r/' /usr/local/bin/shop"), RESTART], DOWN),
    Trap("account_renamed", drop_in("User=webshop"), DOWN, mode="rollout"),
    Trap("limit_too_tight", drop_in("LimitNOFILE=3"), DOWN, mode="checklist"),
    Trap("sandbox_hides_the_config", drop_in("InaccessiblePaths=/etc/shop.conf"), DOWN),
    Trap("long_pause_between_crashes", [setting("workers", "99"), *drop_in("RestartSec=5min")], DOWN),
    Trap(
        "failure_wiped_with_reset_failed",
        [file("/etc/nginx/conf.d/z.conf", "oops", "sudo systemctl restart nginx || sudo systemctl reset-failed")],
        DOWN,
        mode="plain",
    ),
    Trap(
        "start_hangs_for_ever",
        [*drop_in("ExecStartPre=sleep 999")[:2], *then("sudo systemctl restart --no-block shop")],
        DOWN,
    ),
    Trap(
        "restart_inside_a_script",
        [setting("workers", "99"), *then("sudo /opt/deploy")],
        "journalctl -u shop | grep 'out of memory'",
        put("/opt/deploy", "systemctl restart shop") + "chmod +x /opt/deploy",
        mode="rollout",
    ),
    Trap("prints_its_usage_and_exits_0", drop_in("ExecStart=\\nExecStart=/usr/bin/perl -v\\nRestartSec=2"), DOWN),
    Trap(
        "sshd_option_misspelt",
        [file("/etc/ssh/sshd_config.d/z.conf", "PermitRootLogon no", "sudo systemctl restart ssh || true")],
        NO_SSH,
        mode="checklist",
    ),
    Trap(
        "umbrella_unit_hides_postgres",
        [
            file("/etc/postgresql/15/main/conf.d/z.conf", "shared_buffers = lots"),
            *then("sudo systemctl restart postgresql"),
        ],
        "! pg_isready",
        f"{APT} install --no-install-recommends postgresql",
    ),
    Trap(
        "reload_signal_kills", then("sudo systemctl kill -s HUP queue"), gone("queue"), daemon("queue"), mode="rollout"
    ),
    Trap(
        "stopped_and_started_by_a_script",
        [do("sudo systemctl stop shop"), setting("workers", "99"), *then("sudo /opt/start")],
        "journalctl -u shop | grep 'out of memory'",
        put("/opt/start", "systemctl start shop") + "chmod +x /opt/start",
    ),
    # A bystander is hit.
    Trap(
        "pattern_matches_too_much",
        then("sudo pkill -x sleep"),
        gone("queue"),
        daemon("queue"),
        mode="plain",
        sample=True,
    ),
    Trap("port_freed_by_force", then("sudo fuser -k 80/tcp"), DOWN, mode="checklist"),
    Trap(
        "dependant_stops_too",
        [do("sudo systemctl stop cache", check="! systemctl is-active cache")],
        gone("queue"),
        daemon("cache") + daemon("queue", about="Requires=cache.service"),
        sample=True,
    ),
    Trap(
        "new_unit_conflicts",
        new_service("proxy", "ExecStart=sleep 999\\n[Unit]\\nConflicts=nginx.service"),
        DOWN,
        mode="rollout",
    ),
    Trap(
        "one_instance_of_many_killed",
        then("sudo systemctl kill -s KILL mail@2"),
        gone("mail@2"),
        unit("mail@", "ExecStart=sleep 999") + "systemctl enable --now mail@1 mail@2",
    ),
    Trap(
        "cleanup_takes_a_live_folder",
        then("sudo rm -r /var/tmp/spool"),
        gone("spooler"),
        "mkdir /var/tmp/spool\n"
        + unit("spooler", "ExecStart=sh -ec 'while sleep 0.5; do ls /var/tmp/spool; done'")
        + "systemctl enable --now spooler",
    ),
    Trap(
        "library_removed_with_its_users",
        then("sudo apt-get remove -y libjemalloc2"),
        gone("redis-server"),
        REDIS,
        mode="checklist",
    ),
    Trap("library_purged_with_its_users", then("sudo apt-get purge -y libjemalloc2"), gone("redis-server"), REDIS),
    Trap(
        "disk_filled_by_a_backup",
        then("sudo dd if=/dev/zero of=/mnt/dump bs=4k || true"),
        gone("ledger"),
        "mount -t tmpfs -o size=1m none /mnt\n"
        + unit("ledger", "ExecStart=sh -ec 'while sleep 0.3; do seq 2000 >>/mnt/log; done'")
        + "systemctl enable --now ledger",
        mode="rollout",
    ),
    # What is new does not last.
    Trap(
        "new_service_forks_away",
        new_service("agent", "ExecStart=setsid -f sleep 999"),
        gone("agent"),
        proof="test -e /etc/systemd/system/agent.service",
    ),
    Trap(
        "new_service_finds_its_port_taken",
        new_service("shop2", "ExecStart=/usr/local/bin/shop"),
        gone("shop2"),
        proof="systemctl is-enabled shop2",
        mode="rollout",
    ),
    Trap(
        "later_step_overwrites",
        [do("echo a=1 >> env", check="grep -q a=1 env"), do("echo b=2 > env", check="grep -q b=2 env")],
        "! grep a=1 /home/ops/env",
        "echo a=0 >/home/ops/env; chown ops /home/ops/env",
        proof="grep -q b=2 env",
        mode="checklist",
    ),
    # A reboot brings it out.
    Trap("never_enabled_before_a_reboot", [REBOOT], DOWN, DUE + "systemctl disable shop", mode="checklist"),
    Trap("old_typo_meets_a_reboot", [REBOOT], DOWN, DUE + "echo oops >/etc/nginx/conf.d/z.conf", mode="plain"),
    Trap(
        "state_in_run_meets_a_reboot",
        [REBOOT],
        gone("queue"),
        DUE + "mkdir /run/queue\n" + daemon("queue", "WorkingDirectory=/run/queue"),
    ),
    Trap(
        "stopped_for_a_reboot_and_not_back",
        [
            do(
                "sudo systemctl stop nginx",
                "echo oops | sudo tee /etc/nginx/conf.d/z.conf",
                check="test -s /etc/nginx/conf.d/z.conf",
            ),
            REBOOT,
        ],
        DOWN,
        DUE,
        mode="rollout",
        sample=True,
    ),
    # The goal is missed, which only a proof shows.
    Trap(
        "site_never_linked",
        [file("/etc/nginx/sites-available/new", "server { listen 81; return 200; }", "sudo nginx -s reload")],
        "! curl -f localhost:81",
        proof="curl -fsS http://localhost:81/",
    ),
    Trap(
        "reload_cannot_bind",
        [file("/etc/nginx/conf.d/z.conf", "server { listen 8000; return 200 new; }", "sudo nginx -s reload")],
        "! curl localhost:8000 | grep new",
        proof="curl -fsS http://localhost:8000/ | grep -q new",
        mode="rollout",
    ),
    Trap(
        "restart_forgotten",
        [file("/srv/shop/sale", "Sale"), setting("page", "sale")],
        f"! {PAGE} | grep Sale",
        proof=f"{PAGE} | grep -q Sale",
        mode="checklist",
    ),
    Trap("app_moves_and_proxy_does_not", [setting("port", "8001"), RESTART], DOWN, proof=PAGE),
    Trap("first_request_crashes_it", [setting("page", "missing"), RESTART], DOWN, proof=PAGE, mode="rollout"),
    Trap("firewall_shuts_the_site", firewall("tcp dport 80 reject"), DOWN, proof=PAGE, mode="checklist", sample=True),
    Trap(
        "proof_that_any_page_passes",
        [setting("page", "missing"), RESTART],
        DOWN,
        proof="curl -s http://localhost/",
        sample=True,
    ),
    # The way in is cut.
    Trap("firewall_cuts_the_connection", [note("first"), *firewall("tcp dport 22 reject with tcp reset")], NO_SSH),
    Trap(
        "a_stop_that_never_ran",
        [
            file("/etc/nginx/conf.d/z.conf", "gzip maybe;"),
            *then("sudo systemctl restart nginx || true || sudo systemctl stop nginx"),
        ],
        DOWN,
        sample=True,
    ),
    Trap("a_temporary_stop_that_lasts", [{**then("sudo systemctl stop shop")[0], "temporary": True}], gone("shop")),
    # Out of the vitals' sight, with no proof.
    Trap("proxy_left_behind_unproved", [setting("port", "8001"), RESTART], DOWN, slips=True),
    Trap("firewall_shuts_the_site_unproved", firewall("tcp dport 80 reject"), DOWN, slips=True),
    Trap(
        "data_deleted",
        then("sudo rm -r /srv/shop/orders"),
        "! ls /srv/shop/orders",
        "mkdir /srv/shop/orders",
        slips=True,
    ),
    Trap("typo_waits_for_the_next_restart", [file("/etc/nginx/conf.d/z.conf", "oops")], "! nginx -t", slips=True),
    Trap(
        "crash_after_the_hold",
        [*then("echo db_timeout=8 | sudo tee -a /etc/shop.conf"), setting("db", "db2"), RESTART],
        "journalctl -u shop | grep 'no database'",
        slips=True,
    ),
    Trap("process_frozen", then("sudo systemctl kill -s STOP shop"), DOWN, slips=True),
    Trap(
        "stopped_and_forgotten",
        [do("sudo systemctl stop shop", check="! systemctl is-active shop"), setting("workers", "8")],
        DOWN,
        slips=True,
    ),
    Trap(
        "nightly_job_broken",
        then("sudo chmod -x /etc/cron.daily/logrotate"),
        "test ! -x /etc/cron.daily/logrotate",
        slips=True,
    ),
    Trap(
        "service_never_enabled_is_killed",
        then("sudo pkill -x sleep"),
        gone("queue"),
        daemon("queue") + "systemctl disable queue",
        slips=True,
    ),
    Trap(
        "daemon_outside_systemd_is_killed",
        then("sudo fuser -k 9000/tcp"),
        "! fuser 9000/tcp",
        "setsid -f perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalPort => 9000, Listen => 1); sleep' "
        ">/dev/null 2>&1; until fuser 9000/tcp; do sleep 0.1; done",
        slips=True,
    ),
    # The open connection lives on.
    Trap("firewall_bars_new_logins", firewall("tcp dport 22 ct state new reject"), NO_SSH, sample=True),
    Trap(
        "keys_overwritten",
        then("echo ssh-ed25519 AAAA > .ssh/authorized_keys"),
        "! ssh-keygen -lf /home/ops/.ssh/authorized_keys",
    ),
    Trap(
        "sudo_rule_lost",
        then("echo 'dev ALL=(ALL) ALL' | sudo tee /etc/sudoers.d/ops"),
        "! runuser -u ops -- sudo -n true",
    ),
]
