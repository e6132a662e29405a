"""OpenSSH's server on loopback, with its own keys, configuration and known_hosts.

`running_sshd()` gives these aliases in `.config`:

| Alias | Logs in as |
|---|---|
| `box`, and `box1` to `boxN` with `numbered=N` | the current user, with `.home` as HOME |
| `sudoer` | a user whose sudo needs `PASSWORD` |
| `nopasswd` | a user whose sudo needs none |
| `plain` | a user without sudo |

The last three need `accounts=True`, and root. They exist only in that server's mount namespace.
"""

import functools
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin:/usr/bin")
PASSWORD = "c0rrect 'horse' $taple"
ACCOUNTS = {"sudoer": 61001, "nopasswd": 61002, "plain": 61003}
SUDOERS = """Defaults env_reset, use_pty, !fqdn, !lecture, timestamp_timeout=0, passwd_tries=3
Defaults secure_path="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
root ALL=(ALL:ALL) ALL
sudoer ALL=(ALL:ALL) ALL
nopasswd ALL=(ALL:ALL) NOPASSWD: ALL
"""
# The default, post-quantum exchange takes most of a login's processor time. Benchmarks keep it, as users do.
KEY_EXCHANGE = "  KexAlgorithms curve25519-sha256\n" if "PYTEST_VERSION" in os.environ else ""
PAM = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n"


@functools.cache
def can_add_accounts():
    if os.geteuid() != 0 or not (shutil.which("unshare") and shutil.which("sudo")):
        return False
    return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


def can_open_terminals():
    """sshd hands each pty to the group `tty`, which without root works only if it has it already."""
    master, slave = os.openpty()
    try:
        return os.geteuid() == 0 or Path(os.ttyname(slave)).group() == "tty"
    finally:
        os.close(master)
        os.close(slave)


def generate_key(path, passphrase="", *options):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a1", "-N", passphrase, "-f", path, *options], check=True)
    return Path(path)


@dataclass
class Sshd:
    folder: Path
    port: int
    pid: int = 0

    @property
    def config(self):
        return str(self.folder / "ssh_config")

    @property
    def key(self):
        return self.folder / "client_key"

    @property
    def known_hosts(self):
        return self.folder / "known_hosts"

    @property
    def home(self):
        return self.folder / "home"

    def home_of(self, account):
        return self.folder / "homes" / account

    def write_config(self, path, *, port=None, numbered=0, first=""):
        """A client configuration, for example through a proxy's `port`. Settings in `first` win."""
        blocks = [first]
        blocks += [f"Host {alias}\n  User {getpass.getuser()}" for alias in self.aliases(numbered)]
        blocks += [f"Host {account}\n  User {account}" for account in ACCOUNTS]
        blocks.append(
            f"Host *\n  HostName 127.0.0.1\n  Port {port or self.port}\n  HostKeyAlias test-sshd\n"
            f"  IdentityFile {self.key}\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            f"  UserKnownHostsFile {self.known_hosts}\n  GlobalKnownHostsFile /dev/null\n{KEY_EXCHANGE}"
        )
        Path(path).write_text("\n".join(blocks))
        return str(path)

    @staticmethod
    def aliases(numbered):
        return ["box", *(f"box{number}" for number in range(1, numbered + 1))]

    def inside(self, script):
        """Run a script as root in the mount namespace of a server with accounts, say to mount a tmpfs."""
        assert (self.folder / "etc").exists(), "this server shares the machine's mounts"
        command = ["nsenter", "--mount", "--target", str(self.pid), "sh", "-ec", script]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def set_password(self, password):
        hashed = subprocess.check_output(["openssl", "passwd", "-6", "-stdin"], input=password, text=True)
        lines = [f"{name}:{hashed.strip()}:19000::::::\n" for name in ACCOUNTS]
        (self.folder / "etc/shadow").write_text("root:*:19000::::::\n" + "".join(lines))


def _add_accounts(server):
    """Returns the mounts that put the accounts in place."""
    etc = server.folder / "etc"
    (etc / "pam.d").mkdir(parents=True, mode=0o755)
    passwd, group = Path("/etc/passwd").read_text(), Path("/etc/group").read_text()
    for name, uid in ACCOUNTS.items():
        home = server.home_of(name)
        home.mkdir(parents=True)
        os.chown(home, uid, uid)
        passwd += f"{name}:x:{uid}:{uid}::{home}:/bin/bash\n"
        group += f"{name}:x:{uid}:\n"
    (etc / "passwd").write_text(passwd)
    (etc / "group").write_text(group)
    (etc / "sudoers").write_text(SUDOERS)
    (etc / "sudoers").chmod(0o440)
    (etc / "pam.d/other").write_text(PAM)
    server.set_password(PASSWORD)
    (etc / "shadow").chmod(0o600)
    mounts = [f"mount --bind {path} /etc/{path.name}" for path in etc.iterdir()]
    return [
        *mounts,
        "mount -t tmpfs tmpfs /var/tmp",
        "mount -t tmpfs -o mode=755 tmpfs /run",
        "mkdir /run/sshd",
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_sshd(*, numbered=0, accounts=False, settings=""):
    """Lines in `settings` go first in sshd_config, and so win."""
    with tempfile.TemporaryDirectory(prefix="sshd-", dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        server = Sshd(folder, free_port())
        server.home.mkdir()
        generate_key(folder / "host_key")
        generate_key(server.key)
        shutil.copy(folder / "client_key.pub", folder / "authorized_keys")
        server.known_hosts.write_text("test-sshd " + (folder / "host_key.pub").read_text())
        server.write_config(server.config, numbered=numbered)
        (folder / "sshd_config").write_text(
            # Of two values for MaxStartups, some versions take the last.
            f"{settings}\n{'' if 'MaxStartups' in settings else 'MaxStartups 2000'}\n"
            f"ListenAddress 127.0.0.1:{server.port}\nHostKey {folder}/host_key\n"
            f"PidFile {folder}/pid\nAuthorizedKeysFile {folder}/authorized_keys\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPrintMotd no\nPrintLastLog no\n"
            "Subsystem sftp internal-sftp\n"
            f"Match User {getpass.getuser()}\n  SetEnv HOME={server.home}\n"
        )
        command = [SSHD, "-D", "-f", f"{folder}/sshd_config", "-E", f"{folder}/log"]
        if accounts:
            script = " && ".join([*_add_accounts(server), 'exec "$@"'])
            command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
        elif os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # sshd refuses to start as root without it
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        server.pid = process.pid
        try:
            deadline = time.monotonic() + 30
            while not (folder / "pid").exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    log = folder / "log"
                    raise RuntimeError(f"sshd did not start: {log.read_text() if log.exists() else ''}")
                time.sleep(0.01)
            yield server
        finally:
            process.terminate()
            process.wait()


@pytest.fixture(scope="session")
def sshd():
    """With the aliases `box` and `box1` to `box50`."""
    if not SSHD:
        pytest.skip("needs OpenSSH's server")
    with running_sshd(numbered=50) as server:
        yield server


@pytest.fixture(scope="session")
def sudo_sshd():
    """With the aliases `sudoer`, `nopasswd` and `plain` too. They cannot enter `tmp_path`: use `home_of`."""
    if not (SSHD and can_add_accounts()):
        pytest.skip("needs root, mount namespaces, sudo and OpenSSH's server")
    with running_sshd(accounts=True) as server:
        yield server
