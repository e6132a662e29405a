"""What the vitals and an image of /etc add to a step, on a server of the usual size and of ten times that."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.figures import Figure, require
from benchmarks.programs import scratch
from benchmarks.vitals import with_and_without
from tests.support.servers import Server, Servers, what_is_missing

SERVICES, FILES, GROWTH = 500, 20_000, 10
COSTS = {"The vitals": ("vitals", "sudo touch"), "An unknown program's image": ("before_images", "sudo make-file")}
"""The setting that turns each off, and the program that the steps run."""
GROW = """
ln -sf /usr/bin/touch /usr/local/bin/make-file
printf '[Service]\\nExecStart=/bin/sleep infinity\\n' >/etc/systemd/system/app@.service
running=$(systemctl list-units -q --type service | wc -l)
systemctl start $(seq -f app@%g.service $(({services} - running + $(systemctl list-units -q 'app@*' | wc -l))))
mkdir -p /etc/apps
for folder in $(seq $((({files} - $(find /etc | wc -l)) / 100))); do
    cd "$(mktemp -dp /etc/apps)"
    for file in $(seq 99); do echo "option = $file" >"$file.conf"; done
done
"""


def added(folder: Path, server: Server, part: int, repeats: int) -> dict[str, float]:
    """The seconds that each cost adds to a step, once the server has this `part` of the full size."""
    server.sh(GROW.format(services=SERVICES // part, files=FILES // part))
    taken = {
        name: with_and_without(setting, folder, server, "web", program, repeats)
        for name, (setting, program) in COSTS.items()
    }
    return {name: each[True]["time"] - each[False]["time"] for name, each in taken.items()}


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as servers:
        server = servers.boot()
        usual, large = (added(folder, server, part, repeats) for part in (GROWTH, 1))
    for name in COSTS:
        what = f"{name}, with {SERVICES} services and {FILES:,} files"
        yield Figure(what, large[name], usual[name], "s", "a tenth of the size", most=GROWTH)
