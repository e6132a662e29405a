# One look at the host, which changes nothing. Each part prints its text and then says its name and status.

bounded() { if has timeout; then timeout 10 "$@"; else "$@"; fi; }

runs_systemd() { [ -d /run/systemd/system ]; }

first_line() { read -r line <"$1" && put "$line$newline"; }

boot_id() { first_line /proc/sys/kernel/random/boot_id || sysctl -n kern.bootsessionuuid || sysctl -n kern.boottime; }

# The links are read directly, since `systemctl list-unit-files` takes half a second.
enabled_units() {
  for unit in /etc/systemd/system/*.wants/*.service /etc/systemd/system/*.requires/*.service \
    /run/systemd/system/*.wants/*.service /run/systemd/generator*/*.wants/*.service; do
    case ${unit##*/} in *@.service | '*.service') ;; *) put "${unit##*/}$newline" ;; esac
  done
}

idle_units() { for unit in $enabled; do [ -L "/run/systemd/units/invocation:$unit" ] || put "$unit$newline"; done; }

show_units() {
  properties=Id,Names,PartOf,Requires,BindsTo,LoadState,ActiveState,SubState,Job,Result,UnitFileState,Type,Restart
  properties=$properties,RemainAfterExit
  properties=$properties,NRestarts,InvocationID,ExecMainStartTimestamp,TriggeredBy,BusName,Transient,StopWhenUnneeded
  bounded systemctl show -p $properties -- "$@"
}

# The pattern matches the units that are not inactive. Any other has to be named, also one that ends meanwhile.
show_services() {
  set -f
  idle=$(idle_units)
  shown=$(show_units '*.service' $idle $sf_named) || return
  put "$shown$newline$newline"
  still_idle=$(idle_units)
  [ "$still_idle" = "$idle" ] || [ -z "$still_idle" ] || show_units $still_idle
}

# Showing takes a millisecond for each unit. Any that starts or ends writes to the first folder, also if it is back in
# its old state by now, and a reload of systemd writes to the second.
stamp_services() {
  written=$(find /run/systemd/units /run/systemd -maxdepth 0 -printf '%T@ ') &&
    states=$(bounded systemctl list-units --full --no-legend --type service) &&
    put "$uid $boot $written $sf_named $enabled $states" | cksum
}

# systemd forgets how a process ended once it has restarted it. The id is that of "Failed with result".
show_crashes() {
  case $shown in *NRestarts=[1-9]*) ;; *) [ -n "$sf_restarted" ] || return 0 ;; esac
  set +f
  for journal in /run/log/journal/*/system.journal /var/log/journal/*/system.journal ''; do
    [ -r "$journal" ] && break
  done
  [ -n "$journal" ] && bounded journalctl -q --system -b -n "$sf_crashes" -o json --output-fields=UNIT \
    _PID=1 MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c
}

# Prints the range of ephemeral ports, then the protocol, address and inode of each. `ss` would load kernel modules.
# To list connections, the kernel searches a large table. They come after the listeners, so reading ends there.
listening_sockets() {
  awk 'BEGIN {
    if ((getline < "/proc/sys/net/ipv4/ip_local_port_range") > 0) print "ephemeral", $1, $2
    while ((getline < "/proc/net/sockstat6") > 0) if ($1 == "TCP6:" && $3 == 0) unused = "tcp6"
    count = split("tcp tcp6 udp udp6", tables)
    for (t = 1; t <= count; t++) while (tables[t] != unused && (getline < ("/proc/net/" tables[t])) > 0) {
      if ($4 == (tables[t] ~ /tcp/ ? "0A" : "07")) print substr(tables[t], 1, 3), $2, $10
      else if (tables[t] ~ /tcp/ && $1 != "sl") break
    }
  }'
}

# Prints the protocol, address and program of each of $sockets.
show_ports() {
  if [ ! -r /proc/net/tcp ]; then
    lsof -nP -iTCP -sTCP:LISTEN -Fcn | awk '/^c/ { program = substr($0, 2) } /^n/ { print "tcp", substr($0, 2), program }'
    sockets=$(netstat -an -p tcp) || return
    put "$sockets$newline" | awk '$NF == "LISTEN" { print "tcp", $4 }'
    return
  fi
  { put "$sockets$newline"; cd /proc && printf '%s/fd\n' [0-9]* | xargs ls -ln /dev/null; } | awk '
    /^ephemeral / { print; next }
    /^(tcp|udp) / { found["socket:[" $3 "]"] = $1 " " $2; next }
    /^[0-9]+\/fd:$/ { pid = $0 + 0 }
    ($NF in found) && (!($NF in owner) || pid < owner[$NF]) { owner[$NF] = pid }
    END {
      for (socket in found) {
        program = ""
        if (socket in owner) { file = "/proc/" owner[socket] "/comm"; getline program < file; close(file) }
        print found[socket], program
      }
    }'
}

show_packages() {
  if [ -s /var/lib/dpkg/status ] && has dpkg-query; then
    dpkg-query -W -f '${binary:Package} ${Version} ${Status}\n'
  elif [ -r /lib/apk/db/installed ]; then
    awk '/^P:/ { name = substr($0, 3) } /^V:/ { print name, substr($0, 3) }' /lib/apk/db/installed
  elif has rpm; then
    bounded rpm -qa --nodigest --nosignature --qf '%{NAME} %{VERSION}-%{RELEASE}\n'
  else
    pacman -Q
  fi
}

# Asking a kernel for its nftables loads the module. Until it is loaded, there are no such rules.
has_nftables() {
  [ -d /sys/module/nf_tables ] || [ ! -e /proc/modules ] && return
  builtin_modules=/lib/modules/$(uname -r)/modules.builtin
  if [ -r "$builtin_modules" ]; then grep -q /nf_tables.ko "$builtin_modules"; else grep -q nft_do_chain /proc/kallsyms; fi
}

show_firewall() {
  [ "$uid" = 0 ] || return
  [ -d /proc/net ] || { pfctl -s rules; return; }
  if has_nftables; then
    if has nft; then
      bounded nft -s list ruleset || return
    elif has iptables-nft-save; then
      iptables-nft-save && echo '*ip6' && ip6tables-nft-save || return
    else
      has iptables-save || return
    fi
  fi
  for family in ip ip6; do
    grep -q . /proc/net/${family}_tables_names || continue
    echo "*$family"
    if has ${family}tables-legacy-save; then ${family}tables-legacy-save; else ${family}tables-save; fi || return
  done
}

# A folder that is closed to the login makes find fail, so the client goes by what was printed.
list_etc() {
  format='%M %U %G %s %i %T@|%p\n'
  # An access file may be a symlink to one that is kept elsewhere. The later line counts.
  etc=$(find /etc/ -xdev -name .git -prune -o -printf "$format" -type l \
    \( -path '/etc/ssh/*' -o -path '/etc/sudoers*' -o -path '/etc/pam.d/*' -o -path '/etc/nftables*' \) \
    -exec sh -c 'find -H "$@" -printf "$0"' "$format" {} +)
  [ -z "$etc" ] || return
  if stat -c %A / >/dev/null; then set -- -c '%A %u %g %s %i %y|%n'; else set -- -f '%Sp %u %g %z %i %Fm|%N'; fi
  etc=$(find /etc/ -xdev -name .git -prune -o -exec stat "$@" {} +)
}

show_etc() { put "$etc$newline"; }

export LC_ALL=C TZ=UTC

show_boot() {
  boot_id; say boot $?
  [ ! -e /run/systemd/shutdown/scheduled ] || echo scheduled
  ! runs_systemd || bounded systemctl is-system-running
  say system
}

look_at_services() {
  say begin 0
  boot_id; say boot $?
  if runs_systemd; then
    enabled=$(enabled_units)
    put "$enabled"; say enabled 0
    unless_known services "$(stamp_services)" "$sf_services"
  fi
  put "$uid "
  if runs_systemd; then date +%s.%N; else echo 0; fi
  say clock 0
  show_crashes; say crashes $?
}

# For a costly part $1. The client still has it if its stamp $2 is the last look's, which is $3.
unless_known() {
  put "$2"; say "$1_stamp" 0
  if [ -n "$2" ] && [ "$2" = "$3" ]; then say "same_$1" 0; else "show_$1"; say "$1" $?; fi
}

look_at_the_rest() {
  sockets=$([ -r /proc/net/tcp ] && listening_sockets)
  unless_known ports "${sockets:+$uid $boot $sockets}" "$sf_ports"
  # The client keeps the rest from its last look, if that was taken with the same rights.
  case $sf_spare:$uid in root:0 | login:[1-9]*) say spared 0; return ;; esac
  # dpkg writes one of these with every change.
  stamp=$([ -s /var/lib/dpkg/status ] && stat -c '%i %s %y %z' /var/lib/dpkg/status /var/lib/dpkg/updates)
  unless_known packages "$stamp" "$sf_packages"
  show_firewall; say firewall $?
  list_etc
  unless_known etc "$(show_etc | cksum)" "$sf_etc"
}

# systemd takes a while to answer, so the two halves run side by side. They print one after the other.
look() {
  uid=${sf_uid:-$(id -u)} shown=
  read -r boot </proc/sys/kernel/random/boot_id
  if runs_systemd; then
    look_at_services | { rest=$(look_at_the_rest); cat; put "$rest$newline"; }
  else
    look_at_services; look_at_the_rest
  fi
}
