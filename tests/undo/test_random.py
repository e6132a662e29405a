"""Random file commands with someone else's changes in between, and `kill -9` at random points of an undo."""

import asyncio
import random
import sys

import pytest

from surefoot.core import events as ev
from surefoot.core.undo import Role
from tests.access import test_rules as rules
from tests.undo.kit import EVERYTHING, begin, do, marks, portrait, shown, told
from tests.undo.test_jobs import JOBS

ROOT = "/srv/play"
NAMES = ["a", "b", "'c d'", "box", "box/a", "box/in", "box/in/名", "link", "new", "new/x"]
GROUND = f"""rm -rf {ROOT}; mkdir -p {ROOT}/box/in; cd {ROOT}; ln -s a link; chmod 750 box
for name in a b 'c d' box/a box/in/名; do echo "$name 1" >"$name"; done; chown ops b"""
COMMANDS = [
    "echo {n} | {sudo}tee {a}",
    "echo {n} | {sudo}tee -a {a}",
    "{sudo}sed -i s/$/{n}/ {a}",
    "{sudo}cp -a {a} {b}",
    "{sudo}mv {a} {b}",
    "{sudo}ln -sfn /{n} {a}",
    "{sudo}rm -rf {a}",
    "{sudo}mkdir -p {a}",
    "{sudo}chmod {mode} {a}",
    "{sudo}chown -R {owner} {a}",
    "{sudo}install -m {mode} {a} {b}",
    "{sudo}truncate -s 1 {a}",
    "{sudo}find {a} -type f -exec chmod {mode} {{}} +",
    "{sudo}find {a} -type f -exec cp {{}} {{}}.old \\;",
]
LISTING = rf"""cd {ROOT}; find . -mindepth 1 -printf '%P|%y %l|%m|%U:%G|' \
    \( -type f -exec sh -c 'cksum <"$1"' sh {{}} \; -o -printf '\n' \)"""


def command(dice, sudo=""):
    a, b = (f"{ROOT}/{name}" for name in dice.sample(NAMES, 2))
    values = {"n": dice.randrange(10**9), "mode": dice.randrange(700, 708), "owner": dice.randrange(2000, 9000)}
    return dice.choice(COMMANDS).format(a=a, b=b, sudo=sudo, **values).replace("-sfn /", "-sfn /none/")


def look(server):
    rows = (line.split("|") for line in server.sh(LISTING).splitlines())
    return {
        (path, aspect): value
        for path, kind, mode, owner, checksum in rows
        for aspect, value in {"content": kind + checksum, "mode": mode, "owner": owner}.items()
    }


def is_named(path, items):
    names = (item.phrase.values["name"].split("/ (")[0] for item in items)
    return any(f"{ROOT}/{path}/".startswith(f"{name}/") for name in names)


@pytest.mark.parametrize("seed", range(100) if EVERYTHING else [0, 9])  # 9 ends in a conflict.
async def test_undo_restores_exactly_or_names_the_conflict_first(bench, shop, seed):
    dice = random.Random(seed)
    shop.sh(GROUND)
    wanted = look(shop)

    def someone_else(_=None):
        if seed % 4 and dice.random() < 0.4:
            before = look(shop)
            shop.run(command(dice))
            after = look(shop)
            wanted.update({key: after.get(key) for key in before | after if before.get(key) != after.get(key)})
        return "allow"

    commands = [f"{command(dice, 'sudo ')} || true # {n}" for n in range(6)]
    await begin(bench, shop, *commands, vitals=False).send("Go", "confirm", *[someone_else] * 6)
    someone_else(), someone_else()
    before = look(shop)

    undone = await bench.undo()
    items = [item for preview in undone.of(ev.UndoPreview) for item in preview.items if item.role != Role.REVERSES]
    if any(item.role is Role.CONFLICT for item in items) and "undo.needs_a_look" in undone.codes:
        assert look(shop) == before
        undone = await bench.undo("undo", ask=True)
    after = look(shop)
    assert seed % 4 or (not items and undone.exit_code == 0), (commands, shown(undone), told(undone))
    for key in wanted | before | after:
        was_our_folder = before.get((key[0], "content"), "").startswith("d") and not wanted.get((key[0], "content"))
        if after.get(key) != wanted.get(key) and not (was_our_folder and key not in after):
            assert after.get(key) == before.get(key) and is_named(key[0], items), (key, commands, shown(undone))


@pytest.mark.parametrize("seed", range(14 if EVERYTHING else 1))
async def test_the_next_undo_finishes_one_that_was_killed(bench, shop, seed):
    dice, twin = random.Random(seed), portrait(shop)
    jobs = ["release with a link", "new unit", "nginx site", "account", "deletion", "iptables", "cron fix"]
    await do(
        bench, shop, *JOBS[jobs[seed % len(jobs)]], *JOBS["files by tool"], "echo y | sudo tee -a /opt/new/deep/file"
    )
    await bench.restart()
    moment = (dice.randint(1, 4), dice.choice([0, 0.01, 0.03, 0.08]))
    doomed = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tests.undo.doomed", bench.home, bench.session.id, *map(str, moment)
    )
    assert await doomed.wait() == -9
    await bench.restart()
    undone = await bench.undo()
    assert (undone.exit_code, portrait(shop) ^ twin) == (0, set()), (moment, shown(undone), told(undone))


@pytest.mark.parametrize("seed", range(30 if EVERYTHING else 2))
async def test_random_rule_changes_go_back_and_others_rules_stay(bench, shop, seed):
    dice = random.Random(seed)
    start = [rules.CLEAR, rules.IPTABLES, rules.NFT]
    start += [f"iptables -A INPUT {rules.iptables_rule(dice)}" for _ in range(4)]
    start += [f"nft add rule inet t in {rules.nft_rule(dice)}" for _ in range(4)]
    theirs = "iptables -A OUTPUT -p udp --dport 9 -j DROP; nft add table inet z; nft add chain inet z c"
    expected = shop.sh("\n".join((*start, theirs, rules.SHOW)))
    shop.sh("\n".join(start))
    changes = [dice.choice([rules.iptables_change, rules.nft_change])(dice) for _ in range(5)]
    commands = [
        f"sudo {change.replace('; iptables', '; sudo iptables')} || true # {n}" for n, change in enumerate(changes)
    ]
    await begin(bench, shop, *commands, vitals=False).send("Go", "confirm_and_allow")
    shop.sh(theirs)
    undone = await bench.undo()
    left = shop.sh(rules.SHOW)
    print(*changes, *(item.command for preview in undone.of(ev.UndoPreview) for item in preview.items), left, sep="\n")
    assert (undone.exit_code, rules.in_order(left)) == (0, rules.in_order(expected)), expected


TREES = """for top in A B C; do mkdir -p $top/in; for name in f in/g $top; do echo $top $name >$top/$name; done; done
    echo file >file; ln -s A link; chmod 750 B"""
PLACES = ["A", "B", "C", "D", "E", "A/in", "B/f", "D/in", "D/f", "file", "link"]
PROGRAMS = [
    *["mv {a} {b}", "cp -a {a} {b}"] * 3,
    "rm -r {a}",
    "cp -rL {a}/. {b}",
    "chown -R ops: {a}",
    "chmod -R o-r {a}",
    "mkdir -p {a}",
    "echo {b} >{a}",
    "tar -cf {b} {a}",
    "ln -sfn {b} {a}",
]
KNOWN = [
    "rm -r C && mv A D && cp -a B E && chown -R ops: E",
    "rm -r C && mv A C && cp -a B A && chown -R ops: A",
    "cp -a A D && cp -a A E && echo done >note",
]


def compound(dice):
    chosen = ((dice.choice(PROGRAMS), *dice.sample(PLACES, 2)) for _ in range(5))
    return "; ".join(f"{program.format(a=a, b=b)} || true" for program, a, b in chosen)


@pytest.mark.parametrize("seed", range(40 if EVERYTHING else 1))
async def test_several_programs_in_one_command_go_back_exactly_if_so_marked(bench, shop, seed):
    """Each command has a folder of its own, with a digit for a name."""
    dice = random.Random(seed)
    commands = [compound(dice) for _ in range(6)] if seed else [*KNOWN, compound(dice)]
    shop.sh(f"rm -rf {ROOT}; for n in $(seq 0 5); do mkdir -p {ROOT}/$n; cd {ROOT}/$n; {TREES}; done")
    before = look(shop)
    placed = (f"cd {ROOT}/{n} && {{ {each}; }}" for n, each in enumerate(commands))
    promised = marks(await do(bench, shop, *placed, login="-root", vitals=False))
    undone = await bench.undo("undo", ask=True)
    inexact = {int(path[0]) for (path, _), _ in look(shop).items() ^ before.items()}
    # What was created before a command that cannot be taken back may be a backup, and is said to stay.
    kept = {int(each[len(ROOT) + 1]) for each in shown(undone, "stays") if "may be the only backup" in each}
    excused = {n for n in kept if set(promised[n + 1 :]) - {"reversible"}}
    assert not [commands[n] for n in inexact - excused if promised[n] == "reversible"], shown(undone)
    assert seed or (undone.exit_code, inexact) == (0, set())
    assert not [item.message for item in undone.of(ev.UndoPreview)[0].items if item.unexplained], commands


@pytest.mark.parametrize("seed", range(150) if EVERYTHING else [3, 20, 31])
async def test_a_login_gets_all_content_back_whoever_owned_it(bench, shop, seed):
    dice, files = random.Random(seed), ["A/f", "A/in/g", "B/f", "B/B", "file"]
    owners = (f"chown {dice.choice(['ops', 'ops:', ':ops', 'root'])} {each}" for each in files)
    modes = (f"chmod {dice.choice([644, 664, 666, 2775])} {each}" for each in files)
    ground = "; ".join(
        [TREES, "chown ops . A A/in C; chown :ops B", f"chmod {dice.choice([755, 775])} B", *owners, *modes]
    )
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}")
    programs = [
        "rm -f {a}",
        "mv -f {a} {b}",
        "cp {a} {b}",
        "echo x >>{a}",
        "sed -i s/$/y/ {a}",
        "chmod o-r {a}",
        "rm -rf A",
    ]
    chosen = (dice.choice(programs).format(a=a, b=b) for a, b in (dice.sample(files, 2) for _ in range(5)))
    commands, before = [f"cd {ROOT} && {{ {each} || true; }}" for each in chosen], look(shop)
    await do(bench, shop, *commands, vitals=False)
    changed, undone = look(shop), await bench.undo()
    differing = {aspect for (_, aspect), _ in look(shop).items() ^ before.items()}
    if any("Move that back by hand" in each for each in shown(undone, "conflict")):
        assert (undone.exit_code, look(shop)) == (1, changed)
    else:
        assert "content" not in differing and undone.exit_code == bool(differing), (ground, commands, told(undone))


async def test_a_copy_stays_if_one_of_several_sources_has_lost_a_file(bench, shop):
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {TREES}")
    await do(bench, shop, f"cd {ROOT} && sudo cp -a A D && sudo cp B/f E", vitals=False)
    shop.sh(f"rm {ROOT}/A/f")
    assert (await bench.undo()).exit_code == 1 and shop.sh(f"cat {ROOT}/D/f") == "A f\n"
