"""Which files are critical, which grant access or run code, and which hold secrets."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache

_CRITICAL = """
/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/passwd- /etc/shadow- /etc/group- /etc/gshadow-
/etc/master.passwd /etc/sudoers /etc/sudoers.d /usr/local/etc/sudoers /usr/local/etc/sudoers.d
/boot /dev /proc /sys
"""
_POWERFUL = """
.ssh authorized_keys* /etc/ssh /etc/*cron* /var/spool/cron /var/spool/at /var/at /etc/periodic
.profile .bashrc .bash_* .zshrc .zshenv .zprofile .zlogin .zlogout .kshrc .cshrc .tcshrc .login .config/fish
.xinitrc .xprofile .xsession* .pam_environment .envrc .forward .rhosts .shosts .k5login .vimrc .curlrc .wgetrc
.psqlrc* psqlrc* .sqliterc sqliterc
/etc/profile* /etc/bash* /etc/zsh* /etc/zprofile /etc/csh* /etc/environment* /etc/skel /etc/update-motd.d
systemd *.service *.timer *.socket /etc/init /etc/init.d /etc/inittab /etc/rc* /etc/default /etc/sysconfig
autostart launchagents launchdaemons /etc/pam* /etc/security /etc/polkit-1 /etc/nsswitch.conf /etc/login.defs
/etc/doas.conf /etc/sudo.conf /etc/hosts.* /etc/ld.so.* /etc/udev /etc/modprobe.d /etc/modules* /etc/sysctl*
/etc/logrotate* /etc/apt /etc/yum* /etc/dnf /etc/tmpfiles.d /etc/supervisor* /etc/networkmanager/dispatcher.d
/etc/network/if-* /etc/kubernetes/manifests /etc/fstab /etc/exports /etc/selinux /etc/apparmor* /etc/gitconfig
.git .gitconfig .config/git .kube .docker bin sbin /lib /lib64 /usr/lib /usr/lib64 /usr/libexec /usr/local/lib
*.pth sitecustomize.py usercustomize.py pg_hba.conf
"""
_SECRET = """
/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/security/opasswd
/var/backups/*shadow*
/etc/ssh/ssh_host_*_key /etc/ssl/private /etc/pki/tls/private /etc/wireguard /etc/dropbear/*_key
/etc/kubernetes/*.conf /etc/rancher/*/k3s.yaml /etc/rancher/*/rke2.yaml /var/lib/rancher/*/server/cred
/var/lib/rancher/*/server/db /var/lib/etcd /var/lib/kubelet/pki/kubelet-client* kubernetes.io~secret
/etc/pgbouncer/userlist* /etc/pgpool*/pool_passwd /etc/exim4/passwd* /etc/dovecot/users /etc/apt/auth.conf*
/etc/corosync/authkey /etc/ha.d/authkeys /etc/pve/priv /etc/credstore* /etc/cryptsetup-keys.d /etc/luks-keys
/var/lib/samba/private /etc/sasldb2 /etc/ntp.keys /etc/chrony.keys /etc/chrony/chrony.keys /etc/davfs2/secrets
.secrets jenkins*/secrets .ossutilconfig .cos.conf .aliyun/config.json .google_authenticator
/etc/networkmanager/system-connections /run/secrets /var/run/secrets /proc/*/environ /proc/*/task/*/environ
/proc/*/mem /proc/kcore /dev/mem
.ssh/* id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk .gnupg .password-store .aws/credentials .aws/sso .azure
.config/gcloud .config/gh/hosts.yml .config/rclone/rclone.conf .kube/config .docker/config.json .netrc .pgpass
.my.cnf .mylogin.cnf .git-credentials .npmrc .pypirc .vault-token .s3cfg .htpasswd htpasswd .env .env.*
*.key *.p12 *.pfx *.jks *.keytab *.ppk *.kdbx *.tfstate privkey*.pem key.pem *-key.pem *_key.pem *.key.pem
"""
# A folder with such a name is often just source code.
_SECRET_NAMES = """
*.secrets *-secrets *_secrets secret *.secret *-secret *_secret *password *passwords *password.txt *passwords.txt
*passphrase *.pass *_pass *-pass .*pass *.pw *.pwd *.passwd *_passwd *_passwd.db *passwd-*fs smbpasswd vncpasswd
*token *token.txt *tokens.csv *keyfile *.psk psk.txt *.keyring keyring *.keystore krb5cc_* *.erlang.cookie
*credentials *.cred *.creds *kubeconfig debian.cnf
"""
_PUBLIC = """
*.pub .ssh/config .ssh/config.d .ssh/known_hosts* .ssh/authorized_keys* .env.example .env.sample .env.template
.env.dist /etc/pam.d
"""
# Globs and recursion cannot be expanded from here, so they are tried against where secrets usually are.
_USUAL_IN_SYSTEM = """
/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key
/etc/ssh/ssh_host_ed25519_key /etc/ssl/private/site.key /etc/pki/tls/private/site.key /etc/wireguard/wg0.conf
/etc/letsencrypt/live/?/privkey.pem /etc/letsencrypt/archive/?/privkey1.pem /etc/mysql/debian.cnf
/etc/kubernetes/admin.conf /etc/kubernetes/pki/ca.key /etc/rancher/k3s/k3s.yaml /run/secrets/? /proc/?/environ
/etc/rsyncd.secrets /etc/rsync.password /etc/passwd-s3fs /etc/krb5.keytab /etc/ppp/chap-secrets /etc/ppp/pap-secrets
/etc/pgbouncer/userlist.txt /etc/postfix/sasl_passwd /etc/ceph/ceph.client.admin.keyring /etc/corosync/authkey
/var/lib/rabbitmq/.erlang.cookie /var/lib/rancher/k3s/server/token /etc/rancher/node/password
"""
_USUAL_IN_HOME = """
.ssh/id_rsa .ssh/id_ecdsa .ssh/id_ed25519 .aws/credentials .kube/config .docker/config.json .netrc .pgpass
.my.cnf .git-credentials .gnupg/? .config/gcloud/? .config/gh/hosts.yml
"""
_HOMES = ("/root", "/home/?", "/users/?")

Parts = tuple[str, ...]


def locate(path: str, cwd: str | None) -> str:
    """The path without `.` and `..`, and absolute if `cwd` is. Any home folder stands for `~`."""
    if path.startswith("~"):
        path = "/home/~/" + path.partition("/")[2]
    elif cwd and not path.startswith("/"):
        path = posixpath.join(locate(cwd, None), path)
    path = posixpath.normpath(path)
    return "/" + path.lstrip("/") if path.startswith("/") else path


def is_critical(path: str) -> bool:
    return _listed(_parts(path), _CRITICAL)


def is_powerful(path: str) -> bool:
    """Whether writing this file grants access or makes code run."""
    return _listed(_parts(path), _POWERFUL) or is_secret(path)


def is_secret(path: str) -> bool:
    parts = _parts(path)
    return (_listed(parts, _SECRET) or _listed(parts[-1:], _SECRET_NAMES)) and not _listed(parts, _PUBLIC)


def is_inside(path: str, folders: Iterable[str]) -> bool:
    parts = _parts(path)
    return any(_overlaps(parts, place) and len(parts) >= len(place) for place in _places(tuple(folders)))


def may_reach_secret(pattern: str, recursive: bool, names: tuple[str, ...], protected: Iterable[str]) -> bool:
    """Whether reading what the glob `pattern` names can open a secret file.

    Recursion opens the files below it too: all, or those that match one of `names`.
    """
    parts = _parts(pattern)
    if is_secret(pattern) or is_inside(pattern, protected):
        return True
    if parts and parts[-1].startswith(".") and any(fnmatchcase(name, parts[-1]) for name in (".env", ".netrc")):
        return True
    if recursive:
        if any(is_secret(f"{pattern}/{name}") for name in names or ["-"]):
            return True
        if not names and any(_overlaps(parts, place) for place in _places(tuple(protected))):
            return True
    for place in _usual_places():
        below = recursive and len(parts) < len(place)
        wanted = not names or any(fnmatchcase(place[-1], name.lower()) for name in names)
        if (len(parts) == len(place) or (below and wanted)) and _overlaps(parts, place):
            return True
    return False


def _parts(path: str) -> Parts:
    # Case is folded and /private dropped because macOS does the same.
    parts = tuple(part for part in path.lower().split("/") if part and part != ".")
    if not path.startswith("/"):
        while parts[:1] == ("..",):
            parts = parts[1:]
            if parts[:1] in (("etc",), ("proc",), ("boot",)):  # Enough of them lead to the root.
                return ("/", *parts)
        return parts
    if parts[:1] == ("proc",) and parts[2:3] == ("root",):
        parts = parts[3:]
    return ("/", *(parts[1:] if parts[:1] == ("private",) else parts))


@cache
def _patterns(listing: str) -> tuple[Parts, ...]:
    return tuple(map(_parts, listing.split()))


@cache
def _usual_places() -> tuple[Parts, ...]:
    in_homes = (f"{home}/{name}" for home in _HOMES for name in _USUAL_IN_HOME.split())
    return (*_patterns(_USUAL_IN_SYSTEM), *map(_parts, in_homes))


@lru_cache(maxsize=16)
def _places(folders: tuple[str, ...]) -> tuple[Parts, ...]:
    """The folders, and how those in a home folder are spelt with `~`."""
    places = tuple(map(_parts, folders))
    return places + tuple(
        ("/", "home", "~", *parts[len(home) :])
        for parts in places
        for home in map(_parts, _HOMES)
        if _overlaps(parts, home) and len(parts) > len(home)
    )


@cache
def _globs(listing: str) -> list[tuple[str, str]]:
    """Each with its longest plain piece. Few paths hold that, so few globs are ever compiled."""
    return [(max(glob.split("*"), key=len), glob) for glob in map("/".join, _patterns(listing))]


@cache
def _compiled(glob: str) -> re.Pattern[str]:
    start = "^" if glob.startswith("/") else "(?:^|(?<=/))"
    return re.compile(start + re.escape(glob).replace(r"\*", "[^/]{0,255}") + "/")


def _listed(parts: Parts, listing: str) -> bool:
    """A pattern covers all below it. One that is not absolute matches at any depth."""
    path = "/".join(parts) + "/"
    return any(_compiled(glob).search(path) for piece, glob in _globs(listing) if piece in path)


def _overlaps(glob: Parts, place: Parts) -> bool:
    """Whether the two agree as far as both go. `?` in a place is any name."""
    return bool(glob) and all(
        name in ("?", part)
        or (fnmatchcase(name, part) and name != "/" and (part.startswith(".") or not name.startswith(".")))
        for part, name in zip(glob, place, strict=False)
    )
