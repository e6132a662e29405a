"""The rules that compare two looks, against simulated services."""

import random

import pytest

from surefoot.core.effects import MOST_OF_A_KIND, EffectKind, effects
from surefoot.core.harm import HarmKind, harm, needs_hold, unsettled
from surefoot.core.vitals import Part, Service, ServiceRole, ServiceState, Vitals

HOLD = 3
STEADY = Service(state=ServiceState.RUNNING, enabled=True, invocation="first", started_at=1)


def cycling(began, life, pause, *, crashes, journal=True):
    """Looks at a service under Restart=always whose process ends after `life` seconds."""

    def look(time):
        restarts, age = divmod(time - began, life + pause)
        ended = restarts + (age >= life)
        between = ServiceState.CRASHED if crashes else ServiceState.WAITING
        last_crash = began + (ended - 1) * (life + pause) + life if crashes else 0
        app = Service(
            state=ServiceState.RUNNING if age < life else between,
            enabled=True,
            restarts=int(restarts),
            invocation=f"{began}-{restarts}",
            started_at=int(time - age),
            crashed_at=0 if not restarts else last_crash if journal else None,
        )
        return Vitals(time=time, services={"app": app})

    return look


def watch(baseline, look, time, starts=()):
    """Holds as the engine does."""
    earlier, now = look(time), look(time + HOLD)
    if unsettled(earlier, now):
        earlier, now = now, look(time + 2 * HOLD)
    stored = Vitals.model_validate_json(baseline.brief().model_dump_json())
    assert harm(stored, earlier.brief(), now, (), starts) == harm(baseline, earlier, now, (), starts)
    return [each.kind for each in harm(baseline, earlier, now, (), starts)]


def timings(seed):
    chance = random.Random(seed)
    for _ in range(500):
        pause = chance.choice([0, 0.1, 1, 2.9, 5, 60]) * chance.uniform(0.9, 1.1)
        yield chance.uniform(0.01, 2.9), pause, chance.uniform(0, 20)


def test_a_crash_loop_is_harm_whatever_its_timing():
    baseline = Vitals(time=999, services={"app": STEADY})
    for life, pause, later in timings(1):
        look = cycling(1000, life, pause, crashes=True)
        assert needs_hold(baseline, look(1000 + later))
        assert watch(baseline, look, 1000 + later, ["app"]) == [HarmKind.CRASHING], (life, pause, later)


def test_without_the_journal_a_steady_service_that_begins_to_loop_is_harm():
    baseline = Vitals(time=999, services={"app": STEADY})
    for life, pause, later in timings(2):
        look = cycling(1000, life / 2, pause, crashes=True, journal=False)
        assert watch(baseline, look, 1000 + later, ["app"]) == [HarmKind.CRASHING], (life, pause, later)


@pytest.mark.parametrize("journal", [True, False])
@pytest.mark.parametrize("crashes", [True, False])
def test_what_cycled_before_and_was_left_alone_is_neither_harm_nor_an_effect(journal, crashes):
    for life, pause, later in timings(3):
        look = cycling(1000, life, pause, crashes=crashes, journal=journal)
        baseline = look(1100)
        assert watch(baseline, look, 1100 + later) == [], (life, pause, later)
        assert effects(baseline, look(1100 + later)) == ()


@pytest.mark.parametrize("journal", [True, False])
def test_a_restarted_worker_is_no_harm(journal):
    for life, pause, later in timings(4):
        baseline = cycling(0, life, pause, crashes=False, journal=journal)(999)
        assert watch(baseline, cycling(1000, life, pause, crashes=False, journal=journal), 1000 + later, ["app"]) == []


def test_a_young_service_that_now_gives_up_at_once_is_harm_however_long_it_waits():
    baseline = Vitals(time=999, services={"app": STEADY.model_copy(update={"started_at": 985})})
    assert watch(baseline, cycling(1000, 0.01, 30, crashes=False), 1000.5, ["app"]) == [HarmKind.CRASHING]


@pytest.mark.parametrize("journal", [True, False])
def test_a_new_service_that_keeps_ending_is_harm(journal):
    for life, pause, later in timings(5):
        look = cycling(1000, life / 2, pause, crashes=False, journal=journal)
        assert watch(Vitals(time=999, services={}), look, 1000 + later, ["app"]), (life, pause, later)


def test_a_loop_that_was_mended_is_no_harm():
    looping = cycling(1000, 0.5, 1, crashes=True)
    mended = STEADY.model_copy(update={"restarts": 5, "crashed_at": 1006.5, "started_at": 1007, "invocation": "new"})

    def look(time):
        return looping(time) if time < 1007.5 else Vitals(time=time, services={"app": mended})

    assert watch(Vitals(time=999, services={"app": STEADY}), look, 1007, ["app"]) == []


def one(boot="a", **changes):
    return Vitals(boot_id=boot, time=1000, services={"app": STEADY.model_copy(update=changes)})


@pytest.mark.parametrize(
    ("now", "stops", "kind"),
    [
        (one(state=ServiceState.FAILED), (), HarmKind.FAILED),
        (one(state=ServiceState.STOPPED), (), HarmKind.STOPPED),
        (one(state=ServiceState.EXITED), (), HarmKind.STOPPED),
        (one(state=ServiceState.STOPPED), ("apple",), HarmKind.STOPPED),
        (Vitals(boot_id="b", services={}), (), HarmKind.NOT_BACK),
        (one("b", state=ServiceState.CHANGING), (), None),
        (one(state=ServiceState.STOPPED, enabled=False), (), None),
        (one(state=ServiceState.STOPPED, role=ServiceRole.ON_DEMAND), (), None),
        (one(state=ServiceState.FAILED), ("app.service",), None),
        (one(state=ServiceState.STOPPED), ("a*",), None),
        (one(state=ServiceState.STOPPED, aliases=("shop",)), ("shop",), None),
        (Vitals(), (), None),
    ],
)
def test_what_became_of_a_service_that_ran(now, stops, kind):
    assert [each.kind for each in harm(one(), now, now, stops)] == [kind] * bool(kind)


def test_a_stop_excuses_nothing_that_the_next_boot_starts():
    failed, disabled = one("b", state=ServiceState.FAILED), one("b", state=ServiceState.STOPPED, enabled=False)
    assert [each.kind for each in harm(one(), failed, failed, ["app"])] == [HarmKind.FAILED]
    assert harm(one(), disabled, disabled, ["app"]) == ()


def test_a_service_that_is_purged_unasked_is_harm():
    before, purged = one(package="app"), Vitals(services={}, packages={"bash": "5"})
    assert [each.kind for each in harm(before.brief(), purged, purged)] == [HarmKind.STOPPED]
    assert harm(before, purged, purged, ["app"]) == ()


def test_a_start_that_never_ends_is_harm_unless_it_began_before_the_run():
    starting = one(state=ServiceState.CHANGING, invocation="second")
    later = starting.model_copy(update={"time": 1100})
    assert [each.kind for each in harm(one(), starting, later)] == [HarmKind.STUCK]
    assert harm(starting, starting, later) == ()


@pytest.mark.parametrize(
    ("since", "ports", "kinds"),
    [(990, {}, [HarmKind.CRASHING]), (1, {"80": "app"}, [HarmKind.CRASHING]), (999, {"80": "app"}, [])],
)
def test_clean_exits_are_harm_if_a_service_no_longer_listens_or_had_long_been_steady(since, ports, kinds):
    baseline = Vitals(time=999, services={"app": STEADY.model_copy(update={"started_at": since})}, ports={"80": "app"})
    for life, pause, later in timings(6):
        look = cycling(1000, life, pause, crashes=False)
        found = watch(baseline, lambda time: look(time).model_copy(update={"ports": ports}), 1000 + later, ["app"])  # noqa: B023
        assert found == kinds, (life, pause, later)


def test_a_worker_whose_long_life_ends_in_the_hold_is_no_harm():
    look = cycling(1000, 60, 1, crashes=False)
    assert watch(Vitals(time=999, services={"app": STEADY}), look, 1058, ["app"]) == []


def test_a_unit_that_had_failed_counts_only_if_it_is_started_again():
    failed, again = one(state=ServiceState.FAILED), one(state=ServiceState.FAILED, invocation="second")
    rebooted = again.model_copy(update={"boot_id": "b"})
    assert harm(failed, failed, failed) == harm(failed, rebooted, rebooted) == ()
    assert [each.definite for each in harm(failed, again, again)] == [True]


@pytest.mark.parametrize(
    ("before", "after", "silent"),
    [
        ({"80": "nginx"}, {}, ["nginx"]),
        ({"80": "nginx"}, {"80": "httpd"}, ["nginx"]),
        ({"80": "nginx"}, {"81": "nginx"}, []),
        ({"80": "nginx"}, {"80": ""}, []),
        ({"80": ""}, {"80": "nginx"}, []),
        ({"80": ""}, {"81": ""}, []),
        ({"80": ""}, {}, ["80"]),
    ],
)
def test_without_systemd_harm_goes_by_ports(before, after, silent):
    now = Vitals(ports=after)
    assert [each.name for each in harm(Vitals(ports=before), now, now)] == silent
    assert [each.name for each in harm(Vitals(ports={}), Vitals(ports=before), now)] == silent
    assert harm(Vitals(ports=before), now, now, ["nginx.service"]) == ()


def test_effects_are_few_and_account_for_everything():
    chance = random.Random(5)
    for _ in range(100):
        files = {
            "/etc/" + "".join(f"d{chance.randrange(width)}/" for _ in range(chance.randrange(5))) + f"f{number}": "-1"
            for width in [chance.randint(1, 20)]
            for number in range(chance.randint(1, 300))
        }
        packages = {f"p{number}": "1" for number in range(chance.randint(1, 40))}
        empty, full = Vitals(root=True, etc={}, packages={}), Vitals(root=True, etc=files, packages=packages)
        for kind, pair, total in [
            (EffectKind.FILE_CREATED, (empty, full), len(files)),
            (EffectKind.FILE_REMOVED, (full, empty), len(files)),
            (EffectKind.INSTALLED, (empty, full), len(packages)),
        ]:
            counts = [each.count for each in effects(*pair) if each.kind is kind]
            assert len(counts) <= MOST_OF_A_KIND and sum(counts) == total
        assert effects(full, full) == effects(Vitals(), full) == effects(full, full.brief()) == ()
        assert full.brief().brief().unknown == full.unknown == (Part.BOOT, Part.SERVICES, Part.PORTS, Part.FIREWALL)


def test_files_in_a_folder_that_closes_to_the_login_are_not_removed():
    before = Vitals(etc={"/etc": "drwxr-xr-x 0 0", "/etc/a": "drwxr-xr-x 0 0", "/etc/a/key": "-rw-r--r-- 0 0 1 1"})
    closed = Vitals(etc={"/etc": "drwxr-xr-x 0 0", "/etc/a": "drwx------ 0 0"})
    emptied = Vitals(etc={"/etc": "drwxr-xr-x 0 0", "/etc/a": "drwxr-xr-x 0 0"})
    assert [(each.kind, each.name) for each in effects(before, closed)] == [(EffectKind.FILE_CHANGED, "/etc/a")]
    assert [(each.kind, each.name) for each in effects(before, emptied)] == [(EffectKind.FILE_REMOVED, "/etc/a/key")]
