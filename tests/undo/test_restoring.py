"""Files go back many at a time, and each as if it went back alone."""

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
