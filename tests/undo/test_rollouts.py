"""A rollout's undo is paced, keeps its drain and stops on harm, and a harmed host goes back by itself."""

from contextlib import ExitStack, closing

import pytest

from surefoot import Surefoot
from surefoot.api.fleet import Fleet
from surefoot.cli.render.grid import whole_grid
from surefoot.core import events as ev
from surefoot.views.rollout import grid
from surefoot.views.rollout_report import rollout_report
from tests.support.fleet import follow, site  # noqa: F401
from tests.support.servers import Servers
from tests.support.temporal import TEMPORAL, running_temporal
from tests.undo.kit import MINUTES, portrait
from tests.verdict.kit import PAGE, do, holds, open_shop, runbook, setting

SETTINGS = {"vitals": True, "before_images": True, "language": "en", "hold": 0.6}
RESTART = do("sudo systemctl restart shop", when="changed")
DRAIN = do("echo out >>/tmp/balancer", when="always", temporary=True)
UNDRAIN = do("echo in >>/tmp/balancer", when="always")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        yield group.boot_all("a", "b")


@pytest.fixture
def hosts(pair):
    return [open_shop(server, "rm -f /tmp/balancer") for server in pair]


async def roll(folder, hosts, steps, **options):
    async with Surefoot(home=folder / "home", **SETTINGS) as app:
        book = runbook(folder, steps, hold=0.6)
        rollout = Fleet(app).create(book, [each.name for each in hosts], ssh_config=hosts[0].config, **options)
        return await follow(rollout, rollout.run(yes=True))


async def undo(folder, applied, *answers):
    async with Surefoot(home=folder / "home", **SETTINGS) as app:
        rollout = Fleet(app).open(applied.rollout.id)
        outcome = await follow(rollout, rollout.undo(ask=bool(answers)), answers)
        outcome.report = rollout_report(rollout.record, None, app.words)
        return outcome


async def test_a_secret_in_a_files_name_stays_out_of_the_store_and_the_log(hosts, tmp_path, monkeypatch):
    monkeypatch.setenv("token", token := "plum-7731-kettle")
    steps = [do('sudo mkdir "/srv/d-$token" && sudo touch "/etc/x-$token"', when="always")]
    async with Surefoot(home=tmp_path / "home", **SETTINGS) as app:
        book = runbook(tmp_path, steps, hold=0, vars={"token": None})
        rollout = Fleet(app).create(book, [hosts[0].name], ssh_config=hosts[0].config)
        applied = await follow(rollout, rollout.run(yes=True))
    assert holds(hosts[0], f"test -e /etc/x-{token}")
    undone = await undo(tmp_path, applied)
    assert undone.exit_code == 0 and holds(hosts[0], f"test ! -e /etc/x-{token} -a ! -e /srv/d-{token}")
    stored = b"".join(each.read_bytes() for each in (tmp_path / "home").rglob("*") if each.is_file())
    assert token.encode() not in stored and token not in f"{undone.events}{undone.report}{hosts[0].sh('journalctl')}"


@pytest.mark.sample(0)
async def test_the_restart_of_the_rollout_that_finished_the_work_is_repeated(hosts, tmp_path):
    server, steps = hosts[0], [setting("page", "other"), do("test -e go && touch b", check="test -e b"), RESTART]
    failed = await roll(tmp_path, [server], steps)
    server.sh("touch /home/ops/go; echo Other >/srv/shop/other")
    assert (await roll(tmp_path, [server], steps)).exit_code == 0 and server.sh(PAGE).strip() == "Other"
    assert (await undo(tmp_path, failed)).exit_code == 0 and server.sh(PAGE).strip() == "Welcome"


async def test_each_host_is_drained_while_it_goes_back(hosts, tmp_path):
    twins = [portrait(server) for server in hosts]
    applied = await roll(tmp_path, hosts, [DRAIN, setting("workers", 8), RESTART, UNDRAIN])
    undone = await undo(tmp_path, applied, "undo")
    (preview,) = (event for event in undone.events if isinstance(event, ev.UndoPreview))
    assert preview.hosts == ("a", "b") and undone.events.index(preview) < undone.events.index(undone.questions[0])
    assert (undone.exit_code, undone.statuses) == (0, ["undone"] * 2)
    assert [portrait(server) for server in hosts] == twins
    assert [server.sh("cat /tmp/balancer").split() for server in hosts] == [["out", "in"] * 2] * 2


async def test_an_undo_that_does_harm_stops_at_its_canary(hosts, tmp_path):
    for server in hosts:
        server.sh("sed -i s/workers=4/workers=99/ /etc/shop.conf")  # The running service has not read it.
    undone = await undo(tmp_path, await roll(tmp_path, hosts, [setting("workers", 8), RESTART]))
    assert (undone.exit_code, undone.statuses) == (1, ["not_undone", "changed"])
    assert holds(hosts[1], f"grep -q workers=8 /etc/shop.conf && {PAGE}")


async def test_a_conflict_leaves_that_host_whole(hosts, tmp_path):
    applied = await roll(tmp_path, hosts, [do("touch new", check="test -e new"), setting("workers", 8), RESTART])
    hosts[0].sh("echo theirs=1 >>/etc/shop.conf")
    undone = await undo(tmp_path, applied)
    assert (undone.exit_code, undone.statuses) == (1, ["not_undone", "undone"])
    assert [holds(server, "test -e /home/ops/new") for server in hosts] == [True, False]


async def test_a_harmed_host_rolls_back_by_itself(hosts, tmp_path):
    twins = [portrait(server) for server in hosts]
    await undo(tmp_path, await roll(tmp_path, hosts[:1], [setting("workers", 8), RESTART]))  # It leaves nothing owed.
    applied = await roll(tmp_path, hosts, [setting("workers", 99), RESTART])
    assert (applied.exit_code, applied.statuses, applied.hosts["a"].rolled_back) == (1, ["failed", "ready"], True)
    assert [portrait(server) for server in hosts] == twins


@pytest.mark.parametrize("action", [{"run": "perl -e 1"}, {"run": "touch a", "undo": "touch ran"}])
@pytest.mark.sample(1)
async def test_but_not_across_what_needs_judgement(hosts, tmp_path, action):
    applied = await roll(tmp_path, hosts, [setting("workers", 99), do(action, when="always"), RESTART])
    assert (applied.statuses, applied.hosts["a"].rolled_back) == (["failed", "ready"], False)
    assert holds(hosts[0], "grep -q workers=99 /etc/shop.conf && ! test -e /home/ops/ran")


@MINUTES
@pytest.mark.skipif(not TEMPORAL, reason="needs Temporal's server")
async def test_on_temporal(hosts, site):  # noqa: F811
    twins = [portrait(server) for server in hosts]
    with ExitStack() as stack:
        address = stack.enter_context(running_temporal())
        env = {"SUREFOOT_BEFORE_IMAGES": "true", "SUREFOOT_VITALS": "true"}
        options = ("--temporal", address, "--ssh-config", hosts[0].config)
        assert "Serving" in site.start("worker", *options, home=site.folder / "w", env=env).stdout.readline()
        applied = await roll(site.folder, hosts, [DRAIN, setting("workers", 8), RESTART, UNDRAIN], temporal=address)
        assert applied.statuses == ["changed"] * 2
        assert (await undo(site.folder, applied, "undo")).statuses == ["undone"] * 2
        harmed = await roll(site.folder, hosts, [setting("workers", 99), RESTART], temporal=address)
        assert harmed.hosts["a"].rolled_back
    assert [portrait(server) for server in hosts] == twins


@pytest.mark.parametrize("ask", [False, True])
@pytest.mark.sample(1)
async def test_a_refused_undo_leaves_the_verdict_and_the_cells(hosts, tmp_path, ask):
    applied = await roll(tmp_path, hosts[:1], [setting("workers", 8), RESTART])
    hosts[0].sh("echo theirs=1 >>/etc/shop.conf")
    async with Surefoot(home=tmp_path / "home", **SETTINGS) as app:
        rollout = Fleet(app).open(applied.rollout.id)
        undone = await follow(rollout, rollout.undo(ask=ask))
    assert (undone.exit_code, undone.statuses, undone.cells("a")) == (1, ["not_undone"], applied.cells("a"))
    assert (rollout.record.status, rollout.record.verdict) == ("finished", applied.rollout.record.verdict)
    view = grid(rollout.record, app.words)
    assert view.verdict.title not in str(whole_grid(view, app.words))


@pytest.mark.parametrize("command", ["sudo rm /srv/huge", "sudo pkill -0 cron"])
@pytest.mark.sample(1)
async def test_with_nothing_to_undo_it_still_names_what_stays(hosts, tmp_path, command):
    hosts[0].sh("truncate -s 70M /srv/huge")
    undone = await undo(tmp_path, await roll(tmp_path, hosts[:1], [do(command, when="always")]))
    said = [each.message for each in undone.events if isinstance(each, ev.Notice)]
    assert said == ["There is nothing to undo.", f"Cannot be undone: {command}"] and undone.exit_code == 1
