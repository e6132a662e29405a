"""Undo takes back the plan's work and nobody else's, and says beforehand what it will not be able to."""

import json

import pytest

from surefoot.core import events as ev
from surefoot.core.undo import Role
from tests.access.kit import RESTART, can_log_in, sshd
from tests.support.harness import follow
from tests.support.script import call
from tests.support.servers import PASSWORD
from tests.undo.kit import MINUTES, begin, do, marks, portrait, shown, steps_of, told
from tests.verdict.kit import PAGE, holds, runbook, unit
from tests.verdict.kit import do as step

INSTALL = "sudo apt-get install -y -qq --no-install-recommends"


@MINUTES
async def test_later_bans_survive(bench, fresh_server):
    server = fresh_server
    server.install("fail2ban", "python3-systemd")
    server.sh(
        "printf '[sshd]\\nenabled=true\\nbackend=systemd\\n[wall]\\nenabled=true\\nbackend=systemd\\nfilter=sshd\\n"
        "banaction=nftables\\n' >/etc/fail2ban/jail.local; systemctl restart fail2ban"
    )
    rules = ["sudo iptables -A INPUT -p tcp --dport 3306 -j DROP", "sudo nft add table inet ours"]
    await do(bench, server, *rules)
    server.sh("fail2ban-client set sshd banip 192.0.2.8; fail2ban-client set wall banip 192.0.2.9; sleep 2")
    assert (await bench.undo()).exit_code == 0
    left = server.sh("iptables-save; nft list ruleset")
    assert [text in left for text in ("192.0.2.8", "192.0.2.9", "3306", "ours")] == [True, True, False, False]


async def test_others_rules_in_the_same_chain_survive(bench, shop):
    await do(bench, shop, "sudo nft add rule inet guard in tcp dport 81 drop", "sudo iptables -I INPUT -p udp -j DROP")
    shop.sh("nft insert rule inet guard in ip saddr 192.0.2.8 drop; iptables -I INPUT -s 192.0.2.9 -j DROP")
    assert (await bench.undo()).exit_code == 0
    left = shop.sh("iptables-save; nft list table inet guard")
    assert [text in left for text in ("192.0.2.8", "192.0.2.9", "dport 81", "udp")] == [True, True, False, False]


async def test_a_package_that_a_later_one_needs_stays(bench, fresh_server):
    await do(bench, fresh_server, f"{INSTALL} redis-tools tree")
    fresh_server.install("redis-server")
    undone = await bench.undo()
    assert undone.exit_code == 0 and any("redis-tools" in text for text in shown(undone, Role.STAYS))
    assert holds(fresh_server, "redis-cli ping && ! test -e /usr/bin/tree")


async def test_live_files_are_neither_copied_nor_put_back(bench, shop):
    shop.sh(
        "mkdir -p /srv/db; echo 0 >/srv/db/rows; echo a >/srv/db/conf; "
        "systemd-run -q --unit db sh -c 'exec 3>>/srv/db/rows; while sleep 0.05; do echo row >&3; done'; sleep 0.2"
    )
    commands = ["sudo chown -R ops /srv/db", "sudo cp /etc/hostname /srv/db/conf", "sudo truncate -s 2 /srv/db/rows"]
    assert marks(await do(bench, shop, *commands))[2] != "reversible"
    written = shop.sh("cat /srv/db/rows")
    undone = await bench.undo()
    assert undone.exit_code == 0 and any("open for writing" in text for text in shown(undone, Role.STAYS))
    assert shop.sh("cat /srv/db/rows").startswith(written)
    assert shop.sh("cat /srv/db/conf; stat -c %U /srv/db/rows; systemctl stop db").split() == ["a", "root"]


async def test_an_edit_in_etc_while_a_command_runs_survives(bench, shop):
    def meanwhile(event):
        if isinstance(event, ev.Output) and "now" in event.text:
            shop.sh("echo x >>/etc/motd; touch /tmp/edited")

    wait = "echo now; until rm /tmp/edited; do sleep 0.05; done".replace("rm", "sudo rm")
    commands = [f"sudo sed -i s/workers=4/workers=5/ /etc/shop.conf; {wait}", f"sudo tune; {wait}"]
    await begin(bench, shop, *commands).send("Go", "confirm_and_allow", on_event=meanwhile)
    assert (await bench.undo()).codes == ["undo.needs_a_look"]
    await bench.undo("undo_explained", ask=True)
    assert holds(shop, "grep -q workers=4 /etc/shop.conf && test $(grep -cx x /etc/motd) = 2")
    shop.sh("rm /etc/tuned.conf")


async def test_a_conflict_is_shown_before_the_question_and_stops_an_unattended_undo(bench, shop):
    await do(bench, shop, "sudo touch /opt/a /opt/b", "echo 1 | sudo tee -a /etc/issue.net")
    shop.sh("echo theirs >>/etc/issue.net")
    before = portrait(shop)
    assert ((await bench.undo()).exit_code, (await bench.undo("cancel", ask=True)).exit_code) == (1, 1)
    assert portrait(shop) == before
    undone = await bench.undo("undo", ask=True)
    assert [item.role for item in undone.of(ev.Question)[0].items].count(Role.CONFLICT) == 1
    assert (undone.exit_code, undone.of(ev.UndoEnded)[0].status) == (1, "partly_undone")
    assert holds(shop, "! test -e /opt/a && grep -q theirs /etc/issue.net")


async def test_a_huge_deletion_works_and_is_marked_beforehand(bench, shop):
    shop.sh("mkdir /srv/big; fallocate -l 1G /srv/big/blob; echo x >/srv/big/small")
    assert marks(await do(bench, shop, "sudo rm -rf /srv/big")) == ["irreversible"]
    assert holds(shop, "! test -e /srv/big && test $(du -sm /var/tmp | cut -f1) -lt 50")
    undone = await bench.undo()
    assert (undone.exit_code, undone.codes) == (1, ["tool.not_undoable", "run.nothing_to_undo"])


async def test_a_full_disk_can_be_cleaned_up(bench, fresh_server):
    fresh_server.sh(
        "mount -t tmpfs -o size=4m,mode=1777 full /var/tmp; mount --bind /var/tmp /tmp; mkdir /var/tmp/logs; "
        "echo x >/var/tmp/logs/old; cat /dev/zero >/var/tmp/logs/debug || :"
    )
    assert marks(await do(bench, fresh_server, "sudo rm /var/tmp/logs/*")) == ["irreversible"]
    assert not fresh_server.sh("ls /var/tmp/logs")


async def test_images_are_private_and_go_with_forget(bench, shop):
    shop.sh("rm -rf /var/tmp/surefoot-*; echo MARK1 >/opt/open; echo MARK2 >/home/ops/mine; chown ops /home/ops/mine")
    await do(bench, shop, "sudo rm /opt/open", "rm mine", "touch x; echo MARK$((1 + 2))")
    search = "grep -rsho 'MARK[0-9]' /var/tmp /tmp /dev/shm /run/user | sort -u"
    seen = {user: shop.sh(f'runuser -u {user} -- sh -c "{search}"').split() for user in ("root", "ops", "dev")}
    assert seen == {"root": ["MARK1", "MARK2", "MARK3"], "ops": ["MARK2", "MARK3"], "dev": []}
    assert (await follow(bench.session, bench.session.clear_host())).exit_code == 0
    assert not shop.sh(search)


async def test_shred_destroys_earlier_images(bench, shop):
    shop.sh("echo SHRED1 >/opt/key")
    done = await do(bench, shop, "echo more | sudo tee -a /opt/key", "sudo shred -u /opt/key")
    assert marks(done)[1] == "irreversible" and not holds(shop, "grep -rq SHRED1 /var/tmp")


async def test_roll_back_answers_a_failed_step(bench, shop):
    twin = portrait(shop)
    commands = [
        "sudo touch /opt/note",
        "sudo sed -i s/workers=4/workers=99/ /etc/shop.conf",
        "sudo systemctl restart shop",
    ]
    ended = await begin(bench, shop, *commands, hold=1).send("Go", "confirm_and_allow", "roll_back")
    assert (ended.exit_code, ended.plan.state, ended.of(ev.UndoEnded)[0].status) == (1, "cancelled", "undone")
    assert portrait(shop) == twin and holds(shop, PAGE)


@pytest.mark.parametrize(
    ("answer", "removal", "status"),
    [("roll_back", "sudo rm", "undone"), ("abort", "sudo rm", "undone"), ("roll_back", "rm", "partly_undone")],
)
@pytest.mark.sample(1)
async def test_a_service_that_went_down_with_its_file_is_started_or_named(bench, shop, answer, removal, status):
    needy = unit("needy", "ExecStart=sh -c 'while test -e /home/ops/data; do sleep 0.05; done; exit 1'")
    shop.sh(f"touch /home/ops/data; chown ops /home/ops/data\n{needy}systemctl daemon-reload; systemctl start needy")
    try:
        ended = await begin(bench, shop, f"{removal} data && sleep 0.3").send("Go", "confirm_and_allow", answer)
        undone = ended if answer == "roll_back" else await bench.undo()
        assert undone.of(ev.UndoEnded)[0].status == status, told(undone)
        assert holds(shop, "systemctl is-active needy") == (status == "undone") and holds(shop, "ls /home/ops/data")
    finally:
        shop.sh("systemctl stop needy; rm /etc/systemd/system/needy.service; systemctl reset-failed")


@pytest.mark.parametrize(("when", "more", "is_back"), [("", (), True), ("later", ("undo_explained",), False)])
@pytest.mark.sample(1)
async def test_a_rollback_starts_what_exited_cleanly_and_asks_about_a_later_stop(bench, shop, when, more, is_back):
    def roll_back(_):
        shop.sh("systemctl stop calm")
        return "roll_back"

    calm = unit("calm", f"ExecStart=sh -c 'while test -e /opt/data{when}; do sleep 0.05; done'")
    shop.sh(f"touch /opt/data /opt/datalater\n{calm}systemctl enable -q --now calm")
    try:
        session = begin(bench, shop, "sudo rm /opt/data && sleep 0.3", "sudo rmdir /missing")
        ended = await session.send("Go", "confirm_and_allow", roll_back, *more)
        assert ended.of(ev.UndoEnded)[0].status == "undone", told(ended)
        assert [item.unexplained for item in ended.of(ev.UndoPreview)[0].items] == [False, not is_back]
        assert holds(shop, "systemctl is-active calm") == is_back and holds(shop, "ls /opt/data")
    finally:
        shop.sh("systemctl disable -q --now calm; rm -f /etc/systemd/system/calm.service /opt/data*")


@pytest.mark.sample(0)
async def test_a_service_that_stopped_with_the_one_that_it_requires_comes_back(bench, fresh_server):
    units = unit("db", "ExecStart=sleep 999") + unit("api", "ExecStart=sleep 999", "Requires=db.service")
    fresh_server.sh(f"{units}systemctl start api")
    await do(bench, fresh_server, "sudo systemctl stop db", hold=0)
    assert not holds(fresh_server, "systemctl is-active api")
    assert (await bench.undo()).exit_code == 0 and holds(fresh_server, "systemctl is-active api")
    await do(bench, fresh_server, "sudo systemctl stop db", "sudo touch /opt/a", "sudo systemctl start db api", hold=0)
    assert (await bench.undo()).exit_code == 0 and holds(fresh_server, "systemctl is-active api")
    await do(bench, fresh_server, "sudo systemctl stop db", "sudo touch /opt/note", hold=0)
    fresh_server.sh("systemctl start api")
    assert (await bench.undo()).exit_code == 0 and holds(fresh_server, "systemctl is-active api")
    begin(bench, fresh_server, "sudo systemctl stop db", "sudo systemctl start db", hold=0)
    await bench.send("Go", "confirm_and_allow", "roll_back")
    assert holds(fresh_server, "systemctl is-active api")


@pytest.mark.parametrize("restart", ["sudo systemctl stop db; sudo systemctl start db", "sudo systemctl restart db"])
@pytest.mark.sample(1)
async def test_a_rollback_starts_what_went_down_with_a_restart_that_failed(bench, fresh_server, restart):
    units = unit("db", "ExecStartPre=test ! -e /opt/bad\nExecStart=sleep 999")
    units += unit("part", "ExecStart=sleep 999", "PartOf=db.service")
    units += unit("api", "ExecStart=sleep 999", "Requires=db.service\nAfter=db.service")
    fresh_server.sh(f"{units}systemctl start api part")
    await begin(bench, fresh_server, f"sudo touch /opt/bad; {restart}").send("Go", "confirm_and_allow", "roll_back")
    assert holds(fresh_server, "for each in db part api; do systemctl is-active $each || exit; done")


async def test_a_service_that_a_later_one_requires_is_not_stopped(bench, fresh_server):
    units = unit("db", "ExecStart=sleep 999") + unit("api", "ExecStart=sleep 999", "Requires=db.service")
    fresh_server.sh(f"{units}systemctl daemon-reload")
    await do(bench, fresh_server, "sudo systemctl start db", hold=0)
    fresh_server.sh("systemctl start api")
    assert shown(await bench.undo(), Role.CONFLICT) and holds(fresh_server, "systemctl is-active api")
    fresh_server.sh("systemctl stop api")
    assert (await bench.undo()).exit_code == 0 and not holds(fresh_server, "systemctl is-active db")


@pytest.mark.parametrize(
    ("command", "later", "stays"),
    [
        (
            "echo 'AllowUsers ops' | sudo tee /etc/ssh/sshd_config.d/a.conf",
            "echo 'AllowUsers dev' >/etc/ssh/sshd_config.d/b.conf",
            "test -e /etc/ssh/sshd_config.d/a.conf",
        ),
        pytest.param(
            "sudo systemctl enable ssh.socket",
            "systemctl disable ssh",
            "systemctl is-enabled ssh.socket",
            marks=MINUTES,
        ),
    ],
)
async def test_an_undo_that_would_lock_out_at_the_next_boot_goes_back(bench, fresh_server, command, later, stays):
    await do(bench, fresh_server, command, lockout_timer=60)
    fresh_server.sh(later)
    undone = await bench.undo()
    assert undone.exit_code == 1 and holds(fresh_server, stays), told(undone)


@pytest.mark.parametrize("firewall", [pytest.param("", marks=MINUTES), "iptables"])
@pytest.mark.sample(0)
async def test_a_move_to_another_port_is_undone(bench, fresh_server, firewall):
    server = fresh_server
    closing = ["sudo iptables -A INPUT -p tcp --dport 22 -m conntrack --ctstate NEW -j REJECT"] * bool(firewall)
    await do(bench, server, sshd("Port 2222"), RESTART, *closing, lockout_timer=60)
    assert can_log_in(server, port=2222) and not can_log_in(server)
    await bench.restart()
    undone = await bench.undo()
    assert (undone.exit_code, can_log_in(server), can_log_in(server, port=2222)) == (0, True, False), told(undone)


async def test_an_own_undo_deletes_no_later_data(bench, shop):
    await do(bench, shop, {"run": "sudo mkdir /srv/uploads", "undo": "sudo rm -rf /srv/uploads"}, "touch other")
    shop.sh("echo x >/srv/uploads/photo")
    assert (await bench.undo()).codes == ["undo.needs_a_look"]
    assert (await bench.undo("undo", ask=True)).exit_code == 1
    assert holds(shop, "test -e /srv/uploads/photo && ! test -e /home/ops/other")


@pytest.mark.parametrize(
    ("copy", "later"),
    [
        ("sudo mkdir /srv/new && sudo cp -a /srv/old /srv/new/", "echo row >>/srv/new/old/a/b/x.log"),
        ("sudo cp -a /srv/old/. /srv/mount/", "echo row >/srv/mount/a/b/table"),
    ],
)
@pytest.mark.sample(1)
async def test_a_copied_tree_that_has_been_written_to_stays_whole(bench, shop, copy, later):
    shop.sh("rm -rf /srv/new /srv/mount; mkdir /srv/mount; echo 15 >/srv/old/VERSION")
    await do(bench, shop, copy, "echo moved | sudo tee /etc/place")
    tree = shop.sh(f"{later}; find /srv")
    undone = await bench.undo("undo", ask=True)
    assert shop.sh("find /srv") == tree and holds(shop, "! test -e /etc/place")
    assert all("stays whole" in text for text in shown(undone, Role.CONFLICT) + shown(undone, Role.STAYS))


async def test_an_undo_that_can_take_nothing_back_does_not_say_undone(bench, shop):
    shop.sh("mkdir /srv/huge; fallocate -l 70M /srv/huge/blob")
    await do(bench, shop, "sudo cp /etc/issue /srv/huge.note", "sudo rm -r /srv/huge")
    undone = await bench.undo()
    assert (undone.exit_code, undone.of(ev.UndoEnded)[0].status) == (1, "not_undone")
    assert (await bench.undo()).codes[-1] == "run.nothing_to_undo"


def test_forget_keeps_the_record_while_the_images_stay(surefoot, shop, tmp_path):
    book = runbook(tmp_path, [step("echo new | sudo tee /opt/forgotten")], hold=0)
    env, place = {"SUREFOOT_BEFORE_IMAGES": "true"}, ("--host", "web-pw", "--ssh-config", shop.config)
    applied = surefoot("apply", book, *place, "--yes", "--json", env=env | {"SUREFOOT_SUDO_PASSWORD": PASSWORD})
    id = json.loads(applied.stdout.splitlines()[0])["id"]
    assert [surefoot("forget", id, "--yes", *more).returncode for more in ((), ["--force"], ())] == [1, 0, 2]


async def test_a_conflict_that_arises_while_the_preview_is_read_is_asked_about(bench, shop):
    def meddle(_):
        shop.sh("echo theirs >>/opt/site")
        return "undo"

    await do(bench, shop, "echo a | sudo tee /opt/upstream", "echo b | sudo tee /opt/site")
    undone = await bench.undo(meddle, "cancel", ask=True)
    assert [any(item.role is Role.CONFLICT for item in each.items) for each in undone.of(ev.Question)] == [False, True]
    assert holds(shop, "test -e /opt/upstream")


RELEASES = """rm -rf /srv/t /etc/t.*; mkdir -p /srv/t/{r1,new,saved}; cd /srv/t; ln -s r1 now
echo 1 | tee r1/a r1/b log db /etc/t.conf; tar cf r0.tar r1; echo 2 >new/a"""
TIED = {
    "source gone": (["sudo cp -a /srv/t/r1 /srv/t/r2"], "rm /srv/t/r1/a", "test -e r2/a"),
    "archive's source gone": (["sudo tar -C /srv/t -czf /srv/t/r.tgz r1"], "rm -r /srv/t/r1", "test -e r.tgz"),
    "source beside a link gone": (
        ["sudo ln -s b /srv/t/r1/c", "sudo cp -a /srv/t/r1/* /srv/t/saved"],
        "rm /srv/t/r1/a",
        "test -e saved/a",
    ),
    "source replaced by a newer file": (["sudo cp -a /srv/t/r1 /srv/t/r2"], "cd /srv/t/r1; mv a c", "test -e r2/a"),
    "source emptied": (["sudo cp -a /srv/t/log /srv/t/log.1"], ": >/srv/t/log", "test -e log.1"),
    "piped source gone": (["gzip -c /srv/t/log | sudo tee /srv/t/l.gz | wc"], "rm /srv/t/log", "test -e l.gz"),
    "poured source gone": (["cd /srv/t && cat log | sudo tee log.1"], "rm /srv/t/log", "test -e log.1"),
    "redirected source gone": (["sudo tee /srv/t/log.1 </srv/t/log"], "rm /srv/t/log", "test -e log.1"),
    "packed source gone": (["sudo gzip -k /srv/t/log"], "rm /srv/t/log", "test -e log.gz"),
    "source of a piped copy gone": (
        ["cd /srv/t && sudo tar cf - r1 | sudo tar xf - -C saved"],
        "rm /srv/t/r1/a",
        "test -e saved/r1/a",
    ),
    "source of a packed copy gone": (
        ["sudo cp -a /srv/t/r1 /srv/t/r2", "sudo tar -C /srv/t -czf /srv/t/r.tgz r2", "sudo rm -r /srv/t/r2"],
        "rm /srv/t/r1/a",
        "test -e r.tgz",
    ),
    "backed up setting gone": (["sudo cp /etc/t.conf /etc/t.conf.bak"], "rm /etc/t.conf", "test -e /etc/t.conf.bak"),
    "linked to since": (["sudo cp -r /srv/t/new /srv/t/r2"], "ln -sfn r2 /srv/t/now", "test -e now/a"),
    "other name gone": (["sudo ln /srv/t/log /srv/t/log.1"], "rm /srv/t/log", "test -e log.1"),
    "swapped and written to": (
        ["cd /srv/t && sudo mv r1 r0 && sudo cp -a new r1"],
        "echo 3 >>/srv/t/r1/a",
        "grep -x 1 r0/a",
    ),
    "swapped over an older backup": (
        ["cd /srv/t && sudo rm -r saved && sudo mv r1 saved && sudo cp -a new r1"],
        "echo 3 >>/srv/t/r1/a",
        "grep -x 1 saved/a",
    ),
    "edited again after its backup": (["sudo sed -i.bak s/1/2/ /srv/t/db"], "echo 3 >>/srv/t/db", "grep -x 1 db.bak"),
    "old release pruned": (["sudo ln -sfn log /srv/t/now"], "rm -r /srv/t/r1", "test -e now"),
    "log rotated": (["sudo mv /srv/t/log /srv/t/log.1"], "echo 2 >/srv/t/log", "test -e log.1"),
    "log packed": (["sudo gzip /srv/t/log"], "echo 2 >/srv/t/log", "test -e log.gz"),
    "moved and written to": (["sudo mv /srv/t/r1 /srv/t/r2"], "echo 2 >/srv/t/r2/c", "test -e r2/a"),
    "named by a later site": (["echo k | sudo tee /etc/t.key"], "echo 'key /etc/t.key;' >/etc/t.site", "ls /etc/t.key"),
    "backup over later rows": (
        [{"run": "sudo perl -e 1", "undo": "sudo cp /srv/t/log /srv/t/db"}],
        "sleep 0.5; echo row >>/srv/t/db",
        "grep row db",
    ),
}


async def test_a_copy_that_stays_as_a_backup_stays_whole_and_is_blamed_on_nobody(bench, shop):
    shop.sh(f"{RELEASES}; ln -s a r1/link")
    await do(bench, shop, "sudo cp -a /srv/t/r1 /srv/t/r2", "sudo pkill -0 cron", "sudo touch /etc/t.a", vitals=False)
    undone = await bench.undo()
    assert (undone.exit_code, shown(undone, Role.CONFLICT)) == (0, []) and holds(shop, "test -e /srv/t/r2/link")


@pytest.mark.parametrize(
    ("commands", "lost", "stays"),
    [
        (["tar -czf r.tgz r1 && sudo cp -r new r2"], "r1/b", "r.tgz"),
        (["tar -cf r.tar r1", "gzip r.tar", "cp -r new r2"], "r1/b", "r.tar.gz"),
        (["tar -cf - r1 | gzip | sudo tee r.tgz | wc", "cp -r new r2"], "r1/b", "r.tgz"),
        (["tar -xf r0.tar -C saved", "cp -r new r2"], "r0.tar", "saved/r1/b"),
    ],
)
@pytest.mark.sample(2)
async def test_what_an_archive_has_kept_from_loss_stays_and_holds_nothing_up(bench, shop, commands, lost, stays):
    shop.sh(RELEASES)
    await do(bench, shop, *(f"cd /srv/t && sudo {each}" for each in commands), vitals=False)
    shop.sh(f"rm /srv/t/{lost}")
    undone = await bench.undo()
    assert undone.exit_code == 0 and holds(shop, f"cd /srv/t; test -e {stays} && ! test -e r2"), shown(undone)


@pytest.mark.parametrize("name", TIED)
@pytest.mark.sample(10)
async def test_what_later_work_depends_on_is_a_conflict_and_stays(bench, shop, name):
    actions, later, survives = TIED[name]
    shop.sh(RELEASES)
    await do(bench, shop, *actions, "sudo touch /etc/t.other", vitals=False)
    shop.sh(later)
    undone = await bench.undo("undo", ask=True)
    assert undone.exit_code == 1 and shown(undone, Role.CONFLICT), shown(undone)
    assert holds(shop, f"cd /srv/t; {survives} && ! test -e /etc/t.other")


async def test_an_undo_across_a_move_without_an_image_needs_a_look_and_tries_the_proof(bench, shop):
    shop.sh(f"{RELEASES}; fallocate -l 70M r1/blob")
    steps = steps_of("sudo mv /srv/t/r1 /srv/t/volume", "sudo ln -s volume /srv/t/r1")
    place = {"host": "web", "ssh_config": shop.config, "cwd": "/home/ops", "before_images": True}
    bench.start(call("propose_plan", steps=steps, proof="test -e /srv/t/r1/a"), "Done.", **place)
    await bench.send("Go", "confirm_and_allow")
    assert (await bench.undo()).codes == ["undo.needs_a_look"] and holds(shop, "test -e /srv/t/r1/a")
    assert (await bench.undo("undo", ask=True)).of(ev.UndoEnded)[0].problems[-1].code == "undo.proof_fails"


async def test_a_command_that_changed_nothing_is_not_said_to_stay(bench, shop):
    await do(bench, shop, "mkdir -p /srv", "sudo rm -f /srv/nothing", vitals=False)
    undone = await bench.undo()
    assert (undone.exit_code, undone.codes) == (0, ["run.nothing_to_undo"])
