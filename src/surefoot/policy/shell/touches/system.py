"""Programs for services, packages, firewalls and accounts, and those that leave nothing to image."""

import re
from dataclasses import replace

from surefoot.policy.shell.options import Options
from surefoot.policy.shell.touches.model import Facet, Touch, Touches, anything, rule, touching
from surefoot.policy.shell.words import Word


# These are no reads to the gate, often for an argument that it cannot see, but leave nothing to take back.
@rule(
    ": true false set cd pushd popd export unset local readonly declare exit return break continue shift wait umask "
    "sleep echo printf test [ [[ cat grep egrep head tail ls stat id cut tr wc diff cmp basename dirname date sync "
    "mktemp logger base64 envsubst sha256sum md5sum readlink realpath jq nproc seq visudo sshd pg_isready "
    "service invoke-rc.d rc-service apachectl apache2ctl reboot shutdown poweroff halt iptables-save ip6tables-save"
)
def _nothing(options: Options) -> Touches:
    changes = {"date": options.has("-s --set"), "visudo": not options.has("-c"), "sshd": not options.has("-t -T")}
    return anything() if changes.get(options.program) else Touches()


# Their work is in a database, a container or a process.
@rule(
    "psql mysql mariadb mysqladmin redis-cli valkey-cli sqlite3 mongosh createdb createuser dropdb dropuser "
    "pg_restore docker docker-compose podman kubectl helm kill pkill killall supervisorctl pm2 socat nc ssh git "
    "fail2ban-client journalctl ip mount umount swapon swapoff mkswap npm yarn pip pip3"
)
def _elsewhere(options: Options) -> Touches:
    if options.program == "git" and options.verb == "clone" and len(options.operands) == 3:
        return touching(Touch.WRITE, options.operands[2:])
    return Touches(lasts="program")


@rule("nginx", "-s -c -p -g")
def _nginx(options: Options) -> Touches:
    return Touches() if options.has("-s -t -T") else Touches(lasts="program")


_OWN_FOLDERS = {
    "a2ensite a2dissite a2enmod a2dismod a2enconf a2disconf": (Touch.LINKS, "/etc/apache2/*-enabled"),
    "update-rc.d": (Touch.LINKS, "/etc/rc?.d"),
    "update-ca-certificates": (Touch.WRITE, "/etc/ssl/certs"),
    "netfilter-persistent": (Touch.WRITE, "/etc/iptables"),
}


@rule(" ".join(_OWN_FOLDERS))
def _keeps_a_folder(options: Options) -> Touches:
    touch, folder = next(own for names, own in _OWN_FOLDERS.items() if options.program in names.split())
    return replace(touching(touch, [folder]), facets={Facet.FIREWALL} if "netfilter" in options.program else set())


@rule("systemctl", "-p -o -s -t --signal --type")
def _systemctl(options: Options) -> Touches:
    verb, units = options.verb, {each.text.removesuffix(".service") for each in options.operands[1:] if each.known}
    if options.has("--user -H -M --host --machine --root --runtime") or not all(w.known for w in options.operands):
        return anything()
    if verb in ("enable", "disable", "reenable", "mask", "unmask", "preset", "set-default"):
        return replace(touching(Touch.LINKS, ["/etc/systemd/system", "/etc/rc?.d"]), units=units)
    known = r"(try-|cond|force-)?(re)?(start|load)|(try-)?reload-or-restart|stop|daemon-re\w+|reset-failed|reboot"
    return Touches() if re.fullmatch(rf"{known}|poweroff|status|is-\w+|show|cat", verb) else anything()


@rule("apt-get apt dpkg", "-o -t -c")
def _debian_packages(options: Options) -> Touches:
    if options.verb in ("update", "clean", "autoclean"):
        return Touches()
    installs = options.verb == "install" or (options.program == "dpkg" and options.has("-i --install"))
    lasts = "package_data" if installs and not options.has("--only-upgrade --reinstall") else "upgrade"
    return Touches(facets={Facet.PACKAGES, Facet.SERVICES}, lasts=lasts)


@rule("dnf yum zypper apk rpm pacman snap brew unattended-upgrade")
def _other_packages(options: Options) -> Touches:
    return Touches(lasts="program")


@rule("iptables ip6tables iptables-restore ip6tables-restore nft ufw")
def _firewall(options: Options) -> Touches:
    resets = options.program == "ufw" and options.verb in ("reset", "logging", "app")
    return Touches(facets={Facet.FIREWALL}, lasts="program" * resets)


@rule(
    "useradd adduser usermod userdel deluser groupadd addgroup groupdel delgroup gpasswd passwd chpasswd chsh chage",
    "-d --home --home-dir -s --shell -g --gid -G --groups -u --uid -c --comment --gecos --ingroup -p -e",
)
def _accounts(options: Options) -> Touches:
    program, found = options.program, Touches()
    if program in ("useradd", "adduser") and len(options.operands) == 1:
        name = options.operands[0]
        found = touching(
            Touch.NEW, options.values("-d --home --home-dir") or [replace(name, text=f"/home/{name.text}")]
        )
    removes_files = program in ("userdel", "deluser") and options.has("-r --remove --remove-home --remove-all-files")
    if removes_files:
        found = touching(Touch.REMOVE, (replace(name, text=f"~{name.text}") for name in options.operands[:1]))
    renames = program == "usermod" and options.has("-l --login -u --uid -m --move-home")
    return replace(found, facets={Facet.ACCOUNTS}, lasts="program" * (removes_files or renames))


@rule("crontab", "-u")
def _crontab(options: Options) -> Touches:
    sudo = [Options(replace(options.call, words=each), "-u") for each in options.call.via if each[0].name == "sudo"]
    users = options.values("-u") or (sudo[-1].values("-u") or [Word("root")] if sudo else [Word("")])
    return Touches(dials=[("crontab", users[0].text)]) if users[0].known else Touches(lasts="program")


@rule("sysctl")
def _sysctl(options: Options) -> Touches:
    names = [each.text.partition("=")[0] for each in options.operands]
    plain = not options.has("-p --load --system") and all(re.fullmatch(r"[\w./-]+", name) for name in names)
    return Touches(dials=[("sysctl", name) for name in names]) if plain else Touches(lasts="program")
