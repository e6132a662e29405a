# Listings of what a command may change besides files. Each fails where it cannot be read. It builds on images.sh.

list_units() {
  [ -d /run/systemd/system ] && [ $# != 0 ] &&
    systemctl show -p Id,Names,LoadState,ActiveState,SubState,InvocationID,Type,TriggeredBy,Transient,BusName -- "$@"
}

# The units that a stop of $1 would stop, and that have started since the file $2 was written.
# $3 names more kinds of dependents, and then those count too whose unit was written since.
list_needers() {
  for each in $(systemctl show --value -p "RequiredBy,BoundBy,ConsistsOf${3-}" -- "$1"); do
    file=${3:+$(systemctl show --value -p FragmentPath -- "$each")}
    [ -z "$(find "/run/systemd/units/invocation:$each" ${file:+"$file"} -newer "$2")" ] || echo "$each"
  done
}

# How the packages from $2 on have been put to use since the file $1 was written.
list_package_use() {
  sealed=$1; shift
  files=$(dpkg -L "$@" 2>/dev/null)
  for file in $(echo "$files" | grep '/systemd/system/[^/]*\.\(service\|socket\)$'); do
    echo "unit ${file##*/}"
    case $file in *@.*) ;; *) list_needers "${file##*/}" "$sealed" ,WantedBy,Before | sed 's/^/needer /' ;; esac
  done
  settings=$(dpkg-query -W -f '${Conffiles}\n' "$@" 2>/dev/null | awk 'NF { print $2 "  " $1 }')
  echo "$settings" | LC_ALL=C md5sum -c 2>/dev/null | sed -n 's/\(.*\): OK$/pristine \1/p'
  ours=$(printf '%s\n' "$@" | sed 's/:.*//')
  # A folder that bears a package's name is its own, unless another package has files there.
  folders=$(for name in $(echo "$ours" | sed 's/-.*//' | sort -u); do
    [ ! -d "/etc/$name" ] || dpkg -S "/etc/$name" 2>/dev/null | sed 's/: .*//; s/:[^,]*//g; s/, /\n/g' |
      grep -qvxF "$ours" || echo "/etc/$name"
  done)
  set -- $folders $(echo "$settings" | cut -d' ' -f3)
  [ $# = 0 ] || { printf 'place %s\n' "$@"; find "$@" ! -type d -newer "$sealed" -printf 'written %p\n' 2>/dev/null; }
  :
}

# The files that have been written since $1 was, each with the accounts that it runs work as or lets in.
list_account_use() {
  find /etc/systemd/system /usr/local/lib/systemd/system /etc/cron.d /etc/crontab /var/spool/cron /etc/ssh \
    -type f -cnewer "$1" -exec awk '
      FILENAME ~ /^\/var\/spool/ { name = FILENAME; sub(/.*\//, "", name); print "runs", name, FILENAME }
      FILENAME ~ /^\/etc\/cron/ && /^[ \t]*[@*0-9]/ { print "runs", $1 ~ /^@/ ? $2 : $6, FILENAME }
      /^(User|Group)=/ { sub(/^[^=]*= */, ""); print "runs", $1, FILENAME }
      FILENAME ~ /(sshd_config|\.conf)$/ && tolower($1) == "allowgroups" {
        for (at = 2; at <= NF; at++) print "admits", $at, FILENAME
      }' {} + 2>/dev/null
  :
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

list_ufw_written() { grep -qx ENABLED=yes /etc/ufw/ufw.conf && find /etc/ufw -maxdepth 1 -type f -newer "$1"; }

list_crontab() {
  has crontab || return
  if [ "$sf_uid" = 0 ]; then crontab -u "${1:-${sf_login:-${SUDO_USER:-root}}}" -l; else crontab -l; fi
  return 0
}

list_sysctl() { sysctl -n "$1"; }
