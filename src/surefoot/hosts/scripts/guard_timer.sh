# The lock-out timer: a process that needs neither the connection nor Surefoot. It runs in the folder $sf_guard.
# The client writes to signs/, which needs no sudo: `beat` is its sign of life, and `order` says what to do.
# Each change between `open` and `close` has a numbered folder in changes/. The file `state` is the way back.

uid=$(id -u)

report() { echo "$1 $2" >>"$sf_guard/changes/report"; }

now() { if read -r clock _ </proc/uptime; then clock=${clock%.*}; else clock=$(date +%s); fi; }

has_systemd() { [ "$uid" = 0 ] && [ -d /run/systemd/system ]; }

list_units() {
  has_systemd || return 0
  systemctl show -p Id,ActiveState $sf_units |
    awk -F = '{ unit[$1] = $2 } NR % 3 == 2 && unit["ActiveState"] ~ /^(active|reloading)$/ { print unit["Id"] }' | sort -u
}

take_stock() {
  list_units >"units.$1" &
  list_network >"network.$1" &
  list_files >"files.$1" &
  list_account >"account.$1"
  list_firewall "$1"
  ls -li --full-time /var/lib/dpkg/status /var/lib/rpm/ /lib/apk/db/installed >"packages.$1"
  wait
}

# $1 says what the change is: a `file`, a `command` or a `reboot`. The order's other lines are the paths it names.
open_change() {
  close_change
  last=$(($(ls changes | grep -c '^[0-9]') + 1))
  mkdir "changes/$last" && (
    cd "changes/$last" && tail -n +2 ../../signs/order >named && : >"$1" || exit
    [ "$1" != file ] || : >only_named
    key_files >keys
    on_watched list_links >found; mv found links
    sshd_settings >sshd.before &
    take_stock before
    image_files files.before images && : >open
  )
}

close_change() (
  cd "changes/$last" && [ -e open ] || exit 0
  take_stock after
  cmp -s packages.before packages.after || : >only_named
  note_changed_files
  while IFS= read -r path; do find_leader "$path"; echo "changed ${leader:-$path}"; done <changed >>../news
  for part in units network account $sf_tools; do
    [ ! -e file ] || cp "$part.before" "$part.after"
    cmp -s "$part.before" "$part.after" || echo "changed $part" >>../news
  done
  # A script names no tool, but what it loaded shows.
  for tool in $sf_tools; do cmp -s "$tool.before" "$tool.after" || echo 'loaded firewall' >>../news; done
  cmp -s network.before network.after || echo 'loaded network' >>../news
  rm open
)

was_restored() { grep -Eq "^restored .*($1)" changes/report; }

# Another's edit may be broken, and a restart would then end everyone's logins. A stopped sshd lacks its folder.
sshd_would_start() { ! has sshd || [ ! -s /run/sshd.pid ] || sshd -t; }

# A unit of the firewall is never stopped, since that flushes everyone's rules. firewalld removes only its own.
restore_units() {
  : >>changes/report
  if ! has_systemd; then
    [ "$uid" = 0 ] && was_restored 'ssh' && sshd_would_start || return 0
    # A reload cannot leave it stopped, as an init script can.
    read -r sshd_pid </run/sshd.pid && grep -qx sshd "/proc/$sshd_pid/comm" && kill -s HUP "$sshd_pid" &&
      [ -z "$(changed_launchers)" ] && return
    service ssh restart || service sshd restart || "$(command -v sshd)"
    return
  fi
  ! was_restored /systemd/ || systemctl daemon-reload
  for change in changes/[0-9]*; do differing "$change/units.after" "$change/units.before"; done |
    grep -vxF -f changes/1/units.before | grep -E '^(firewalld|ssh|dropbear)' | while read -r unit; do
      systemctl stop "$unit" && report restored "$unit"
    done
  for unit in $(sort -r changes/1/units.before); do
    if ! systemctl is-active -q "$unit"; then
      case $unit in *tables* | ufw* | netfilter*) continue ;; esac
      systemctl reset-failed "$unit"
      if bounded systemctl start "$unit"; then report restored "$unit"; else report left "$unit"; fi
    else
      case $unit in
        ssh* | dropbear*) ! was_restored 'sshd|/ssh_host|/ssh\.s|default/|crypto|dropbear' || ! sshd_would_start ||
          { systemctl reset-failed "$unit"; bounded systemctl restart "$unit"; } ;;
        firewalld*) cat changes/*/nft.before | cksum >changes/sum
          ! was_restored firewalld && cat changes/*/nft.after | cksum | cmp -s - changes/sum || bounded firewall-cmd --reload ;;
        systemd-networkd*) ! was_restored 'netplan|systemd/network' || { netplan generate; bounded networkctl reload; } ;;
        NetworkManager*) ! was_restored 'netplan|NetworkManager|network-scripts' || bounded nmcli connection reload ;;
      esac
    fi
  done
}

restore() {
  close_change
  # The timer of root has the later changes.
  [ "$uid" = 0 ] || for other in /var/lib /run; do [ ! -d "$other/${sf_guard##*/}" ] || sleep 3; done
  while [ "$last" -gt 0 ]; do
    (cd "changes/$last" && [ -e changed ] && { restore_files; restore_new_ufw; restore_account; restore_network; restore_firewall; })
    last=$((last - 1))
  done
  restore_units
  sort -u changes/report >changes/news
  phase=restored
  forget_boot
  mv changes/news news
  rm -rf changes
}

# Only while it is armed, and outside /etc, which others watch.
boot_unit=/usr/local/lib/systemd/system/${sf_guard##*/}.service
boot_link=${boot_unit%/*}/multi-user.target.wants/${boot_unit##*/}

outlive_boot() {
  has_systemd && (umask 022; mkdir -p "${boot_link%/*}") || return 0
  printf '[Unit]\nAfter=network.target\nConditionPathExists=%s\n[Service]\nType=oneshot\nExecStart=/bin/sh %s boot\n' \
    "$sf_guard/timer" "$sf_guard/timer" >"$boot_unit" && chmod 644 "$boot_unit" && ln -sf "$boot_unit" "$boot_link"
  sync -f "$sf_guard"
}

forget_boot() { has_systemd && rm -f "$boot_link" "$boot_unit" && rmdir "${boot_link%/*}"; }

# Whether the command that the last beat named still runs, by the record that it keeps.
job_runs() {
  job_pid=
  for folder in /var/tmp/surefoot /tmp/surefoot /dev/shm/surefoot "$home/.surefoot"; do
    [ -f "$folder-$login_id/$job.job" ] || continue
    while read -r key value rest; do
      case $key in pid) job_pid=$value job_birth=$rest ;; esac
    done <"$folder-$login_id/$job.job"
  done
  [ -n "$job_pid" ] && lives "$job_pid" "$job_birth"
}

packages_change() { grep -qxE 'dpkg|rpm|dnf|yum|apk' /proc/[0-9]*/comm; }

# The answer to the order $serial. On a full disk it goes into the blocks of the last one.
tell() {
  said=$(echo "$phase $serial"; cat news changes/news; [ "$phase$uid" != closed0 ] || { sshd_ports; sshd_loaded; })
  put "$said${newline}end$newline" 1<>state
}

run_timer() {
  cd "$sf_guard" && identify $$ || exit
  echo "$$ $birth" 1<>pid
  phase=closed serial= beat= job= last=$(ls changes | grep -c '^[0-9]')
  read -r _ serial <state
  outlive_boot
  now
  # After a boot, the client first has to notice it.
  due=$((clock + sf_seconds * $1))
  while [ -d "$sf_guard" ]; do
    now
    if read -r sign named_job <signs/beat && [ "$sign" != "$beat" ]; then
      beat=$sign job=$named_job due=$((clock + sf_seconds))
    fi
    if read -r sign order what <signs/order && [ "$sign" != "$serial" ]; then
      serial=$sign
      case $phase:$order in
        *:release) forget_boot; exec rm -rf "$sf_guard" ;;
        *:open) : >changes/news; if open_change "$what"; then phase=open; else phase=unstaged; fi ;;
        *:close) close_change; phase=closed ;;
        *:rest) forget_boot; phase=resting; : >pid; tell; exit ;;
        *:rehearse) rehearse "$what" >changes/news ;;
        *:restore) restore ;;
      esac
      tell
      now
      due=$((clock + sf_seconds))
    elif ! job_runs; then
      # What others do after the command has ended is not the plan's.
      [ -z "$job_pid" ] || [ ! -e "changes/$last/command" ] || [ ! -e "changes/$last/open" ] || close_change
      if [ "$clock" -gt "$due" ] && ! packages_change; then restore; tell; fi
    fi
    [ "$phase" != restored ] || { : >pid; exit; }
    nap
  done
}

# A unit of its own outlives the login's, and a restart of sshd.
launch_timer() {
  if has_systemd; then
    systemd-run -q --collect --unit "${sf_guard##*/}-$$" -p Restart=on-failure /bin/sh "$sf_guard/timer" run "$1" && return
  fi
  setsid sh "$sf_guard/timer" run "$1" </dev/null >/dev/null 2>&1 3<&- 5>&- &
}

umask 077
case $1 in
  start) launch_timer 1 ;;
  boot) launch_timer 2 ;;
  run) run_timer "$2" </dev/null >/dev/null 2>&1 ;;
esac
