# Listings of what a command may change besides files. Each fails where it cannot be read. It builds on images.sh.

list_units() {
  [ -d /run/systemd/system ] && [ $# != 0 ] &&
    systemctl show -p Id,Names,LoadState,ActiveState,SubState,InvocationID,Type,TriggeredBy,Transient,BusName -- "$@"
}

# The units that a stop of $1 would stop, and that have started since the file $2 was written.
list_needers() {
  for each in $(systemctl show --value -p "RequiredBy,BoundBy,ConsistsOf${3-}" -- "$1"); do
    [ -z "$(find "/run/systemd/units/invocation:$each" -newer "$2")" ] || echo "$each"
  done
}

# The unit files of the packages from $2 on, each with what has started since $1 and requires or wants it.
list_package_needers() {
  sealed=$1; shift
  for file in $(dpkg -L "$@" | grep '/systemd/system/[^/]*\.[a-z]*$'); do
    echo "$file"
    case $file in *@.*) ;; *) list_needers "${file##*/}" "$sealed" ,WantedBy ;; esac
  done
}

list_packages() {
  dpkg-query -W -f '${db:Status-Abbrev}|${binary:Package}|${Version}|${Provides}|${Pre-Depends},${Depends}\n' || return
  awk '/^Package:/ { name = $2 } /^Auto-Installed: 1/ { print "auto|" name }' /var/lib/apt/extended_states
  echo "kernel|$(uname -r)"
}

stamp_of_packages() { stat --printf '%i %s %y %z,' /var/lib/dpkg/status /var/lib/dpkg/updates /var/lib/apt; }

list_accounts() { [ -r /etc/shadow ] && (cd /etc && grep -a '' passwd group shadow); }

list_nft() { [ "$sf_uid" = 0 ] && has nft && { ! has_nftables || nft -a -s list ruleset; }; }

# $1 is `ip` or `ip6`.
list_iptables() {
  [ "$sf_uid" = 0 ] && has "$1tables-save" || return
  has_nftables || grep -q . "/proc/net/$1_tables_names" || return 0
  saved=$("$1tables-save") && put "$saved$newline" | sed '/^#/d; s/ \[[0-9:]*\]$//'
}

list_ufw() { has ufw && ufw show added && grep -h -e ^ENABLED= -e '^DEFAULT_.*_POLICY=' /etc/ufw/ufw.conf /etc/default/ufw; }

list_crontab() {
  has crontab || return
  if [ "$sf_uid" = 0 ]; then crontab -u "${1:-${sf_login:-${SUDO_USER:-root}}}" -l; else crontab -l; fi
  return 0
}

list_sysctl() { sysctl -n "$1"; }
