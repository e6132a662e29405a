"""Files go back many at a time, and each as if it went back alone."""

from surefoot.core import events as ev
from tests.undo.kit import do, shown, told

ROOT = "/srv/many"
GROUND = rf"""rm -rf {ROOT}; mkdir {ROOT}; cd {ROOT}
for folder in 1 2 '3 名'; do mkdir "$folder"; for n in $(seq 150); do echo "$folder $n" >"$folder/$n.x"; done; done
cd 1; echo a >./-t.x; echo b >$'two\nlines.x'; echo c >"it's *.x"; ln -s /nowhere link.x; chown -h ops link.x
mkdir -p tree.x/in; echo d >tree.x/in/file; chmod 2550 tree.x; chown ops:dev 1.x; chmod 4751 1.x; ln 2.x twin.x
python3 -c 'import os; os.setxattr("3.x", "security.capability", bytes([1, 0, 0, 2, 0, 4] + [0] * 14))'
cd ..; echo shared >one; ln one other; echo mounted >source; touch point; mount --bind source point
"""
LOOK = rf"""cd {ROOT}; find . -type d -printf '%p %m %U\n' -o -printf '%p %y %m %U:%G %l %n\n' | sort
find . -type f -print0 | sort -z | xargs -0 cksum
python3 -c 'import os; print(os.listxattr("1/3.x"))'; mountpoint point"""


async def test_scattered_files_come_back_with_their_rights_and_names(bench, shop):
    shop.sh(GROUND)
    before = shop.sh(LOOK)
    removal, write = f"sudo rm -r {ROOT}/*/*.x", f"echo new | sudo tee {ROOT}/one {ROOT}/point"
    await do(bench, shop, removal, write, vitals=False)
    assert shop.sh(f"cd {ROOT}; cat other source; find . -name '*.x'") == "new\nnew\n"
    undone = await bench.undo()
    assert (undone.exit_code, shop.sh(LOOK)) == (0, before), told(undone)
    assert [each.split()[0] for each in shown(undone, "stays")] == [f"{ROOT}/1/2.x", f"{ROOT}/1/twin.x"]
    shop.sh(f"umount {ROOT}/point; rm -r {ROOT}")


async def test_the_preview_names_a_hard_link_that_is_not_joined_again(bench, shop):
    shop.sh("cd /srv; echo old | tee alone >linked; ln linked twin")
    await do(bench, shop, "sudo sed -i s/old/new/ /srv/alone /srv/linked", vitals=False)
    undone = await bench.undo()
    assert shown(undone, "stays") == ["/srv/linked had hard links, and may come back as a separate file."]
    assert (undone.exit_code, shop.sh("cd /srv; cat alone linked twin; rm alone linked twin")) == (0, "old\n" * 3)


async def test_a_full_disk_leaves_each_file_whole_and_the_next_undo_finishes(bench, shop):
    shop.sh("mkdir /srv/small; mount -t tmpfs -o size=1m tmpfs /srv/small; cd /srv/small; seq 50000 | tee a >b")
    look = "cd /srv/small; ls -A; cksum a b"
    before = shop.sh(look)
    await do(bench, shop, "sudo truncate -s 1 /srv/small/a /srv/small/b", vitals=False)
    shop.sh("head -c 600000 /dev/zero >/srv/small/filler")
    full = shop.sh(look)
    undone = await bench.undo()
    assert (undone.exit_code, shop.sh(look)) == (1, full) and "is full" in str(told(undone))
    shop.sh("rm /srv/small/filler")
    assert ((await bench.undo()).exit_code, shop.sh(look)) == (0, before)
    shop.sh("umount /srv/small; rmdir /srv/small")


async def test_a_file_that_is_written_in_place_is_not_torn_or_is_finished_later(bench, shop):
    shop.sh(
        "mkdir /srv/tight; mount -t tmpfs -o size=2m tmpfs /srv/tight; cd /srv/tight; seq 90000 | tee h >source; "
        "ln h h2; touch /srv/point; mount --bind source /srv/point"
    )
    look = "cd /srv/tight; cksum h h2 source"
    before = shop.sh(look)
    await do(bench, shop, "echo new | sudo tee /srv/tight/h", "echo new | sudo tee /srv/point", vitals=False)
    shop.sh("cd /srv/tight; cat /dev/zero >filler || truncate -s -200K filler")
    torn = await bench.undo()  # The mounted file's draft lies on another disk, and so shows nothing.
    assert [each.code for each in torn.of(ev.UndoEnded)[0].problems] == ["host.half_restored"]
    shop.sh("truncate -s -1000K /srv/tight/filler")  # Room for one more copy of `h`, and not for two.
    undone = await bench.undo()
    assert (undone.exit_code, shop.sh(look)) == (0, before), told(undone)
    shop.sh("umount /srv/point /srv/tight; rmdir /srv/tight; rm /srv/point")


async def test_names_that_are_not_text_come_back_and_are_shown_on_one_line(bench, shop):
    shop.sh(
        r"""mkdir /srv/odd; cd /srv/odd; mkdir gone moved copied owned /etc/odd; name=$'\xc5\xe4\xd6\xc3'
        for each in * /etc/odd; do echo a >$each/$name; echo b >$each/$'two\nlines'; done
        cp /bin/true owned/$name.bin; setcap cap_net_raw=ep owned/$name.bin"""
    )
    look = r"find /srv/odd /etc/odd -printf '%p %U %s\n' | sort | cat -v; getcap -r /srv/odd | cat -v"
    before = shop.sh(look)
    commands = ["rm gone/* /etc/odd/*", "mv moved away", "cp -a copied copy", "chown -R ops owned"]
    done = await do(bench, shop, *(f"cd /srv/odd && sudo {each}" for each in commands))
    assert r"/etc/odd/\xc5\xe4\xd6\xc3" in {each.name for found in done.of(ev.Effects) for each in found.effects}
    assert r"/srv/odd/gone/\xc5\xe4\xd6\xc3" in done.of(ev.Imaged)[0].paths
    undone = await bench.undo()
    assert (undone.exit_code, shop.sh(look)) == (0, before), told(undone)
    assert {r"Bring back /etc/odd/\xc5\xe4\xd6\xc3", r"Bring back /etc/odd/two\nlines"} <= set(shown(undone))
    shop.sh("rm -r /srv/odd /etc/odd")


async def test_the_next_undo_finishes_a_restore_that_was_killed_on_the_host(bench, shop):
    shop.sh("mkdir /srv/cut; cd /srv/cut; mkdir a b c; echo x | tee {a,b,c}/{1,2}")
    look = "find /srv/cut -printf '%p %m %y\n' | sort"
    before = shop.sh(look)
    await do(bench, shop, "sudo rm /srv/cut/*/*", vitals=False)
    # This `mv` kills the restoring shell at the second folder.
    shop.sh(r"""printf '#!/bin/sh\ncase $PWD in /srv/cut/b/*) rm $0; kill -9 $PPID; exit 1; esac; exec /bin/mv "$@"' \
        >/usr/local/sbin/mv; chmod +x /usr/local/sbin/mv""")
    assert (await bench.undo()).exit_code == 1 and shop.sh("cd /srv/cut; echo */*") == "a/1 a/2\n"
    assert ((await bench.undo()).exit_code, shop.sh(look)) == (0, before)
