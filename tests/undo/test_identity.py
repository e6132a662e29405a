"""Undo tells the file that the plan changed from another that shares or has taken its name."""

import pytest

from surefoot.core import events as ev
from surefoot.core.undo import Role
from tests.support.harness import propose
from tests.undo.kit import begin, do, marks, shown, steps_of, told

ROOT = "/srv/same"


async def change(bench, shop, ground, *commands):
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}")
    await do(bench, shop, *(f"cd {ROOT} && {each}" for each in commands), vitals=False)


def inside(shop, command):
    return shop.sh(f"cd {ROOT}; {command}").split()


def left(trace, role=Role.CONFLICT):
    phrases = (item.phrase for item in trace.of(ev.UndoPreview)[0].items if item.role is role)
    return {each.values["name"].removeprefix(f"{ROOT}/"): each.code.removeprefix("undo.") for each in phrases}


async def test_nothing_is_written_through_a_hard_link_that_the_file_did_not_have(bench, shop):
    ground = """mkdir cur rel t; echo old | tee a b cur/f t/c t/d h g; echo new | tee a2 store rel/f; ln store b2
        echo same | tee cur/same rel/same; chmod 600 rel/same; ln h h2; ln g g2"""
    linking = "sudo ln -f a2 a && sudo mv b2 b && sudo cp -alf rel/. cur/"
    await change(
        bench, shop, ground, linking, "sudo sed -i s/old/new/ t/c; echo new | sudo tee t/d h g", "sudo ln h h3"
    )
    inside(shop, "cp -al t snap; ln g g3")
    assert left(await bench.undo("undo", ask=True)) == {"g": "linked_since"}
    assert inside(shop, "cat a b cur/f t/c t/d h h2") == ["old"] * 7
    assert inside(shop, "cat a2 store b2 rel/f snap/c snap/d g g3") == ["new"] * 8
    assert inside(shop, "stat -c %a cur/same rel/same") == ["644", "600"]


async def test_old_rights_do_not_open_a_file_that_has_been_replaced(bench, shop):
    ground = """mkdir -p t/folder own swap other; touch t/{new,moved,log,gone,same} own/{given,run}
        touch swap/f other/f narrow; chmod 600 narrow other/f; chown ops own/*; chmod 4755 own/run
        (umask 077; echo secret >older)"""
    commands = ["sudo chmod -R go-rwx t", "sudo chown root own/*", "sudo chmod 600 swap/f; sudo chmod 644 narrow"]
    commands[1] += "; sudo sed -i s/absent// t/same"
    await change(bench, shop, ground, *commands)
    inside(
        shop,
        """rm narrow; echo x >narrow; umask 077; rm t/new; echo secret >t/new; mv older t/moved; echo row >>t/log
        rmdir t/folder; mkdir t/folder; rm t/gone; sed -i s/a/b/ own/given; echo x >>own/run
        mv swap swap.old; ln -s other swap""",
    )
    undone = await bench.undo("undo", ask=True)
    replaced = dict.fromkeys(["t/new", "t/moved", "t/folder", "own/given", "own/run"], "replaced_since")
    assert (left(undone), left(undone, Role.STAYS)) == (replaced | {"swap/f": "behind_link"}, {"t/gone": "gone_since"})
    modes = inside(shop, "stat -c %a t/new t/moved t/folder t/log narrow other/f own/run; stat -c %U own/given")
    assert (undone.exit_code, modes) == (1, ["600", "600", "700", "644", "600", "600", "755", "root"])


async def test_a_file_that_an_earlier_undo_has_put_back_is_the_same_file(bench, shop):
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; echo old | tee a b")
    edits = [f"sudo sed -i s/old/new/ {ROOT}/a", {"write": {"path": f"{ROOT}/b", "content": "new", "sudo": True}}]
    plans = (propose(*steps_of(f"sudo chmod 600 {ROOT}/a {ROOT}/b")), "Done.", propose(*steps_of(*edits)), "Done.")
    bench.start(*plans, host=shop.name, ssh_config=shop.config, cwd="/home/ops", before_images=True)
    for _ in range(2):
        await bench.send("Go", "confirm_and_allow")
    assert [(await bench.undo()).exit_code for _ in range(2)] == [0, 0]
    assert inside(shop, "cat a b; stat -c %a a b") == ["old", "old", "644", "644"]


async def test_capabilities_come_back_only_to_the_same_program(bench, shop):
    ground = """for each in a 'b c' edited; do cp /bin/true "$each"; done; chown ops a
        for each in *; do setcap 'cap_net_raw=p cap_kill=i' "$each"; done"""
    await change(bench, shop, ground, f"sudo chown -R ops {ROOT}")
    assert not inside(shop, "getcap *; echo more >>edited")
    undone = await bench.undo("undo", ask=True)
    assert left(undone) == {"edited": "capabilities_lost"}, told(undone)
    had = ["cap_kill=i", "cap_net_raw+p"]
    assert inside(shop, "getcap *") == ["a", *had, "b", "c", *had]


async def drafted(bench, shop, ground, *commands, login="-root"):
    """The kinds of each command's gaps, with its mark."""
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}")
    trace = await begin(bench, shop, *(f"cd {ROOT} && {each}" for each in commands), login=login).send("Go")
    plan = trace.of(ev.PlanProposed)[0].plan
    kinds = ([str(gap.kind) for gap in plan.gaps_of(step.actions[0], "")] for step in plan.steps)
    return [(*each, mark) for each, mark in zip(kinds, marks(trace), strict=True)]


async def test_the_draft_says_what_links_keep_from_coming_back(bench, shop):
    ground = "mkdir tree; echo old | tee alone >linked; ln linked twin; ln -s ../alone tree/link"
    expected = {
        "sed -i s/old/new/ linked": ("linked", "partly"),
        "sed -i s/old/new/ alone; chmod 600 linked": ("reversible",),
        "cp -a tree copy && echo x >>copy/link": ("behind_link", "partly"),
        "cp -a tree copy && rm copy/link && echo x >copy/new": ("reversible",),
        "cp tree/link plain && chmod 600 plain": ("reversible",),
    }
    assert await drafted(bench, shop, ground, *expected) == [*expected.values()]


async def test_the_draft_says_when_unknown_names_may_be_written_through_a_link(bench, shop):
    ground = "mkdir -p shared in/sub out file; ln -s sub in/link; ln -s ../shared out/link; ln -s ../list file/link"
    expected = {
        "cat a.tar | tar -x -C out": ("leads_out", "partly"),
        "tar --strip-components 1 -xf a.tar -C out": ("leads_out", "partly"),
        "cat a.tar | tar -x -C in": ("reversible",),
        "cat a.tar | tar -x -C file": ("reversible",),
        "find shared -type f -exec cp {} file ';'": ("leads_out", "partly"),
    }
    assert await drafted(bench, shop, f"{ground}; touch list", *expected) == [*expected.values()]


async def test_the_draft_says_that_only_root_brings_capabilities_back(bench, shop):
    ground = (
        "cp /bin/true able; cp /bin/true plain; chown -R ops: .; install -m 600 plain closed; setcap cap_net_raw=p able"
    )
    expected = {
        "rm able": ("capabilities", "partly"),
        "rm plain": ("reversible",),
        "rm -f closed": ("unreadable", "irreversible"),
        "sudo rm able": ("unseen", "partly"),
    }
    assert await drafted(bench, shop, ground, *expected, login="") == [*expected.values()]


async def test_without_getcap_the_draft_and_the_undo_say_that_capabilities_stay_lost(bench, shop):
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; cp /bin/true able; touch text; setcap cap_net_raw=p able")
    commands = (
        f"{each} {ROOT}/{name}" for each, name in [("chown ops", "able"), ("chown ops", "text"), ("chmod 750", "able")]
    )
    shop.sh("mv /usr/sbin/getcap /root/")
    try:
        done, undone = await do(bench, shop, *commands, login="-root", vitals=False), await bench.undo()
    finally:
        shop.sh("mv /root/getcap /usr/sbin/")
    assert marks(done) == ["partly", "reversible", "reversible"]
    assert [each.split(",")[0] for each in shown(undone, "stays")] == ["The host lacks getcap"]
    assert inside(shop, "getcap able; stat -c '%U %a' able") == ["root", "755"]


@pytest.mark.parametrize(
    ("ground", "command", "mark", "rights"),
    [
        ("chown ops f; chmod 2754 f", "rm f", "partly", "ops:ops 744"),
        ("chgrp ops f; chmod 4750 f", "mv f g", "partly", "root:ops 4750"),
        ("mkdir d; mv f d; ln -s d/f; chown dev:ops d; chmod 775 d", "mv d g", "partly", "root:root 644"),
        ("chown ops:dev . f; chmod g+s .; chmod 640 f", "sed -i s/old/new/ f", "partly", "ops:dev 640"),
        ("chown ops f; chmod 2755 f", "chmod 700 f", "partly", "ops:root 755"),
        (":", "sed -i s/old/new/ f", "partly", "ops:ops 644"),
        ("mkdir d; mv f d; ln -s d/f; chown -R ops d; chmod 660 f", "rm -r d", "partly", "ops:ops 600"),
        ("chown ops f", "chmod 640 f; echo new >>f", "partly", "ops:root 644"),
        ("chgrp ops f; chmod 664 f", "echo new >>f", "partly", "root:ops 664"),
        ("chown ops:ops f; chown root .; chmod 755 .", "echo new >f", "reversible", "ops:ops 644"),
        ("chown ops f", "chmod 600 f", "reversible", "ops:root 644"),
        ("chown ops f", "chgrp ops f; chmod 600 f", "partly", "ops:ops 644"),
    ],
)
@pytest.mark.sample(4)
async def test_a_login_gets_back_what_it_could_not_have_made(bench, shop, ground, command, mark, rights):
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; chown ops:ops .; echo old >f; {ground}")
    was = inside(shop, "stat -Lc '%U:%G %a' f")
    done, undone = await do(bench, shop, f"cd {ROOT} && {{ {command}; }}", vitals=False), await bench.undo()
    assert (marks(done), undone.exit_code) == ([mark], was != rights.split()), told(undone)
    assert inside(shop, "cat f; stat -Lc '%U:%G %a' f; test ! -e g") == ["old", *rights.split()]
    assert bool(shown(undone, "stays")) == (mark == "partly")


@pytest.mark.parametrize(
    "command",
    ["cp -a new/. www/", "cp -r new/. www/", "cp -rT new www && chown ops www/index", "tar -C www -xf new.tar"],
)
@pytest.mark.sample(2)
async def test_what_others_write_into_a_folder_while_it_is_filled_is_not_taken_for_the_plans(bench, shop, command):
    ground = "mkdir -p new/in www/up; echo new | tee new/index >new/in/app"
    ground += "; echo old | tee www/index www/spent www/key >www/up/cart"
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}; tar -C new -cf new.tar .")
    upload = "touch -d 2020-01-01 ../photo; mv ../photo up; rm spent; chmod 600 key; mkdir up/day; touch ../go"
    others = f"cd {ROOT}/www; until test -e in/app; do sleep 0.02; done; echo x | tee ../photo >up/cart; {upload}"
    shop.sh(f"systemd-run -q sh -c '{others}'")
    await do(
        bench, shop, f"cd {ROOT} && {command} && until test -e go; do sleep 0.02; done", login="-root", vitals=False
    )
    assert (await bench.undo()).exit_code == 1 and inside(shop, "cat www/index") == ["new"]
    await bench.undo("undo_explained", ask=True)
    assert inside(shop, "cd www; ls . up; cat index up/[cp]*; stat -c %a key") == [
        *(".:", "index", "key", "up", "up:", "cart", "day", "photo"),
        *("old", "x", "x", "600"),
    ]


@pytest.mark.parametrize(
    "command",
    [
        "cp -r new/* www",
        "cp -rL new www",
        "mkdir b && echo x >b/made && cp -a b/. www",
        "cp -a new/. www && rm www/old && echo x >www/note && chmod -R o-r www && ln -s note www/link",
        "tar -C new -czf t.tgz in && tar -C www -xf t.tgz",
        "tar -C www --strip-components=2 -xf new.tar",
    ],
)
@pytest.mark.sample(2)
async def test_a_folder_that_only_the_plan_filled_goes_back_unasked(bench, shop, command):
    ground = "mkdir -p new/in www; echo new | tee new/old >new/in/app; ln -s in new/way; echo old >www/old"
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}; tar -C new -cf new.tar .")
    await do(bench, shop, f"cd {ROOT} && {command}", login="-root", vitals=False)
    undone = await bench.undo()
    assert (undone.exit_code, inside(shop, "ls www; cat www/old")) == (0, ["old", "old"]), shown(undone)


@pytest.mark.parametrize(
    ("commands", "kept"),
    [
        (["mv site a", "echo more >>a/f"], "site/f"),
        (["mv site a", "mv a b"], "b/f"),
        (["mv site old && mkdir site && echo new >site/f"], "old/f"),
        (["mv site/f site/f.1 && echo new >site/f"], "site/f.1"),
    ],
)
@pytest.mark.sample(2)
async def test_an_original_is_not_given_up_for_a_copy_that_shuts_its_group_out(bench, shop, commands, kept):
    ground = "mkdir -m 750 site; echo old >site/f; chmod 640 site/f; chown -R ops:www-data ."
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}")
    await do(bench, shop, *(f"cd {ROOT} && {each}" for each in commands), vitals=False)
    undone = await bench.undo()
    assert undone.exit_code == (kept != "site/f"), told(undone)
    assert inside(shop, f"runuser -u www-data cat {kept}") == ["old"]


async def test_what_was_moved_twice_stays_if_its_first_place_is_taken(bench, shop):
    shop.sh(f"rm -rf {ROOT}; mkdir -p {ROOT}/site; echo old >{ROOT}/site/f")
    await do(bench, shop, f"cd {ROOT} && sudo mv site a", f"cd {ROOT} && sudo mv a b", vitals=False)
    inside(shop, "mkdir site; echo other >site/f")
    undone = await bench.undo()
    assert (undone.exit_code, shown(undone, "reverses")) == (1, []) and inside(shop, "cat b/f") == ["old"]


@pytest.mark.parametrize("command", ["cp -r new/. www/", "tar -C www -xf new.tar", "cp -r new/env new/page www"])
@pytest.mark.sample(1)
async def test_what_a_copy_writes_through_a_link_in_its_target_comes_back(bench, shop, command):
    ground = "mkdir -p new www shared packed/sub; echo new | tee new/env new/page packed/sub/env >packed/sub/more"
    links = "echo old >shared/env; ln -s ../shared/env www/env; ln -s ../shared www/sub"
    shop.sh(f"rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}; {ground}; {links}; tar -C packed -cf new.tar sub/env sub/more")
    done = await do(bench, shop, f"cd {ROOT} && {command}", login="-root", vitals=False)
    assert (marks(done), inside(shop, "cat shared/env")) == (["reversible"], ["new"])
    assert (await bench.undo()).exit_code == 0 and inside(shop, "ls shared; cat shared/env") == ["env", "old"]
