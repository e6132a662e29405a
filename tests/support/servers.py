"""Throw-away Debian servers with systemd, sshd, sudo, nginx and nftables, booted from `scripts/server-image`.

A server named `web` has these aliases in `.config`, which all servers of one `Servers` share:

| Alias | Logs in as |
|---|---|
| `web` | `ops`, whose sudo needs no password |
| `web-pw` | `dev`, whose sudo needs `PASSWORD` |
| `web-plain` | `guest`, who has no sudo |
| `web-root` | `root` |

A server's files, processes and network exist only in namespaces of its own, and its one link leads to this machine.
The kernel removes them all when the test process ends, however it ends.
"""

import functools
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support.sshd import KEY_EXCHANGE, generate_key

PASSWORD = "tulip-42-rain"
LOGINS = {"": "ops", "-pw": "dev", "-plain": "guest", "-root": "root"}
RECIPE = Path(__file__).parents[2] / "scripts/server-image"
PATIENCE = 90
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}
NAMESPACES = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Networks made below this one get a small table of sockets. Otherwise each `ss` there walks the whole machine's.
FEW_SOCKETS = ["unshare", "--net", "sh", "-c", 'sysctl -qe net.ipv4.tcp_child_ehash_entries=1024; exec "$@"', "sh"]

# The first process of the namespaces. It boots the server at each line of input, and takes it along at the end.
KEEPER = """
image=$1 name=$2 folder=$3 root=/run/server/root
shift 3
for cgroup; do mkdir -p "$cgroup"; echo $$ >"$cgroup/cgroup.procs"; done
mount -t tmpfs tmpfs /run
mkdir -p /run/server/upper /run/server/work $root
mount -t overlay -o "lowerdir=$image,upperdir=/run/server/upper,workdir=/run/server/work" overlay $root
echo "$name" >$root/etc/hostname
printf '127.0.0.1 localhost %s\\n::1 localhost\\n' "$name" >$root/etc/hosts
cp "$folder/host_key" $root/etc/ssh/ssh_host_ed25519_key
cp "$folder/host_key.pub" $root/etc/ssh/ssh_host_ed25519_key.pub
for home in $root/root $root/home/*; do
    install -d -m 700 "$home/.ssh"
    install -m 600 "$folder/../client_key.pub" "$home/.ssh/authorized_keys"
    chown -R --reference="$home" "$home/.ssh"
done
ip link set lo up
echo ready
exec >&2
while read -r _; do
    while :; do
        chroot $root nft flush ruleset
        status=0
        systemd-nspawn --quiet --boot --register=no --keep-unit --console=passive --resolv-conf=off --timezone=off \\
            --link-journal=no --capability=CAP_NET_ADMIN --network-namespace-path=/proc/1/ns/net \\
            --machine=server --hostname="$name" --directory=$root || status=$?
        [ $status = 133 ] || break  # a reboot
    done </dev/null &
done
"""


@functools.cache
def image():
    return Path(subprocess.check_output([RECIPE, "--path"], text=True).strip())


@functools.cache
def what_is_missing():
    """Why no server can be booted here, if none can."""
    if os.geteuid() != 0:
        return "real servers need root"
    if not (shutil.which("systemd-nspawn") and image().exists()):
        return "real servers need systemd-nspawn and an image, which scripts/test sets up"
    if subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode:
        return "real servers need namespaces, which this machine does not allow"
    return None


def _cgroup_parents():
    top = Path("/sys/fs/cgroup")
    return [
        each / "surefoot-tests" for each in (top, top / "systemd", top / "unified") if (each / "cgroup.procs").exists()
    ]


def _remove_cgroup(path):
    for folder, _, _ in os.walk(path, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def _parents():
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            found[int(pid)] = int(stat.read().rpartition(b")")[2].split()[1])
    return found


def _birth(pid):
    """Tells a living process from a later one with the same id."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return None if fields[0] == "Z" else fields[19]


def _ip(*commands, inside=None):
    command = [*(["nsenter", "--net", "--target", str(inside)] if inside else []), "ip", "-batch", "-"]
    subprocess.run(command, input="\n".join(commands), text=True, check=True, capture_output=True, env=ENVIRONMENT)


class Server:
    def __init__(self, name, folder, config):
        self.name, self.config = name, config
        self._folder, self._found = folder, None
        folder.mkdir()
        self.host_key = generate_key(folder / "host_key").with_suffix(".pub").read_text()
        cgroup = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._cgroups = [parent / cgroup for parent in _cgroup_parents()]
        with (folder / "log").open("w") as log:
            self._keeper = subprocess.Popen(
                [*FEW_SOCKETS, *NAMESPACES, "sh", "-ec", KEEPER, "sh", image(), name, folder, *self._cgroups],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=ENVIRONMENT,
                umask=0o022,
                start_new_session=True,
            )
        if not self._keeper.stdout.readline():
            raise RuntimeError(f"{name} could not be set up: {(folder / 'log').read_text()}")
        self._link()

    def _link(self):
        """A link's name can be taken only once, which shares the addresses out among all runs on this machine."""
        pid = self._keeper.pid
        for number in range(256):
            link = f"surefoot{number}"
            with suppress(subprocess.CalledProcessError):
                _ip(f"link add {link} type veth peer name eth0 netns {pid}")
                break
        self.gateway, self.address = f"10.214.{number}.1", f"10.214.{number}.2"
        # Routes stand in for an address at this end: Chromium drops its requests whenever an address comes or goes.
        _ip(
            f"link set {link} addrgenmode none",
            f"link set {link} up",
            f"route add local {self.gateway} dev {link}",
            f"route add {self.address} dev {link} src {self.gateway}",
        )
        _ip(f"address add {self.address}/30 dev eth0", "link set eth0 up", inside=pid)

    def link_to(self, other, network):
        """A cable of their own, with `network`.1 at this end and `network`.2 at the other."""
        device, here, there = f"to{network.replace('.', '-')}", self._keeper.pid, other._keeper.pid
        _ip(f"link add {device} type veth peer name {device} netns {there}", inside=here)
        for number, pid in enumerate((here, there), 1):
            _ip(f"address add {network}.{number}/30 dev {device}", f"link set {device} up", inside=pid)

    def _init(self):
        """The id of the server's systemd, while it is on."""
        if self._found and _birth(self._found[0]) == self._found[1]:  # The search is slow on a busy machine.
            return self._found[0]
        level, parents = [self._keeper.pid], _parents()
        while level := [pid for pid, parent in parents.items() if parent in level]:
            for pid in level:
                with suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text() == "systemd\n" and (birth := _birth(pid)):
                        self._found = pid, birth
                        return pid
        return None

    def run(self, script, *, input=None):
        """Run a bash script there as root, without SSH. Gives the `CompletedProcess`, with text."""
        pid = self._init()
        if pid is None:
            return subprocess.CompletedProcess(script, 255, "", f"{self.name} is off")
        command = ["nsenter", "--all", "--target", str(pid), "bash", "-c", f"cd; {script}"]
        return subprocess.run(
            command, input=input or "", capture_output=True, text=True, errors="surrogateescape", env=ENVIRONMENT
        )

    def sh(self, script, *, input=None):
        """The output of a script in which every command must succeed."""
        done = self.run(f"set -e; {script}", input=input)
        assert done.returncode == 0, f"{script} exited {done.returncode} on {self.name}: {done.stdout}{done.stderr}"
        return done.stdout

    def write(self, path, text):
        self.sh(f"mkdir -p \"$(dirname '{path}')\"; cat >'{path}'", input=text)

    def install(self, *packages):
        self.sh(f"DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends {' '.join(packages)}")

    def cpu_seconds(self):
        """Used by all its processes so far."""
        counters = next(path for cgroup in self._cgroups if (path := cgroup / "cpu.stat").exists())
        return int(counters.read_text().split()[1]) / 1e6

    def boot_id(self):
        """Empty while the server is off."""
        return self.run("cat /proc/sys/kernel/random/boot_id").stdout.strip()

    def wait_until_up(self, *, after=None):
        """Wait until a boot has finished, other than the one whose id is `after`."""
        deadline = time.monotonic() + PATIENCE
        finished = "cat /proc/sys/kernel/random/boot_id; systemctl is-system-running"
        while True:
            said = self.run(finished).stdout.split()
            if said[1:] in (["running"], ["degraded"]) and said[0] != after:
                return
            assert time.monotonic() < deadline, f"{self.name} did not boot: {said} {(self._folder / 'log').read_text()}"
            time.sleep(0.1)

    def start(self):
        """Boot a server that is off. After a reboot it comes back by itself."""
        self._keeper.stdin.write(b"\n")
        self.wait_until_up()

    def reboot(self):
        before = self.boot_id()
        self.run("systemctl reboot")
        self.wait_until_up(after=before)

    def close(self):
        self._keeper.stdin.close()
        self._keeper.stdout.close()
        self._keeper.wait()
        for cgroup in self._cgroups:
            _remove_cgroup(cgroup)


class Servers:
    """Servers that share one client key, ssh configuration and known_hosts."""

    def __init__(self, folder):
        if reason := what_is_missing():
            pytest.skip(reason)
        self.key = generate_key(folder / "client_key")
        self.config = str(folder / "ssh_config")
        self.known_hosts = folder / "known_hosts"
        self._folder = folder
        self._servers = []
        for parent in _cgroup_parents():  # a run that was killed leaves these, empty
            for cgroup in parent.glob("*-*"):
                if not Path("/proc", cgroup.name.partition("-")[0]).exists():
                    _remove_cgroup(cgroup)

    def boot(self, name="web"):
        return self.boot_all(name)[0]

    def boot_all(self, *names):
        """Side by side."""
        new = []
        for name in names:
            new.append(Server(name, self._folder / name, self.config))
            self._servers.append(new[-1])
        self.known_hosts.write_text("".join(f"{each.address} {each.host_key}" for each in self._servers))
        Path(self.config).write_text(
            "".join(
                f"Host {each.name}{suffix}\n  HostName {each.address}\n  User {user}\n"
                for each in self._servers
                for suffix, user in LOGINS.items()
            )
            + f"Host *\n  IdentityFile {self.key}\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            f"  UserKnownHostsFile {self.known_hosts}\n  GlobalKnownHostsFile /dev/null\n{KEY_EXCHANGE}"
        )
        with ThreadPoolExecutor() as threads:
            list(threads.map(Server.start, new))
        return new

    def close(self):
        while self._servers:
            self._servers.pop().close()


@pytest.fixture
def servers(tmp_path_factory):
    """Boots servers for this test alone."""
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        yield group


@pytest.fixture
def fresh_server(servers):
    """A fresh server named `web`."""
    return servers.boot()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """A server named `web` for the tests that leave it fit for the next."""
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        yield group.boot()
