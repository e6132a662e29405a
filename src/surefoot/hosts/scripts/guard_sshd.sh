# What the timer knows of sshd: where it listens, and whether it has loaded its files.

sshd_ports() {
  { sshd -T | grep '^listenaddress '; systemctl show -p Listen ssh.socket sshd.socket; } |
    sed -n -E 's/.*:([0-9]+)( .*)?$/port \1/p' | sort -u
}

# Those of the changed files that say how the service is started.
changed_launchers() {
  cat changes/*/changed | grep -E -e '^/etc/(default/ssh|sysconfig/sshd|ssh/sshd_not|.*dropbear)' \
    -e '^/(etc|usr/lib)/systemd/system/((.*/)?ssh|default\.target$|(service|socket)\.d)'
}

# Whether, of the paths that follow, the one that changed last has $1 in its name.
is_latest() { case $(shift; TZ=UTC0 stat -c '%z %n' "$@" | sort | tail -n 1) in *"$1"*) ;; *) false ;; esac; }

# sshd writes its pid file at each start and reload. A command's words may only promise one for later.
sshd_loaded() {
  if ! has_systemd || [ -z "$(changed_launchers)" ]; then :
  elif would_start && has_started_since; then echo 'loaded sshd_start'
  else echo 'unloaded sshd_start'
  fi
  [ -s /run/sshd.pid ] || return 0
  set -- /etc/ssh/sshd_config* /etc/ssh/sshd_config.d/* /etc/ssh/ssh_host_* /etc/crypto-policies/*/*
  set -- "$@" $(awk -F "$tab" '$2 ~ /^\/etc\/ssh\// { print $1, $1 "/*" }' changes/*/links)
  if is_latest /run/sshd.pid "$@" /run/sshd.pid; then echo 'loaded sshd'; else echo 'unloaded sshd'; fi
}

# systemd makes a unit's invocation link anew at each start, and its generators' folders at each reload.
has_started_since() {
  for file in $(changed_launchers | grep -v -e '\.wants/' -e '\.target$'); do
    # Debian's `enable` and `disable` add and remove this other name.
    [ "${file##*/}" != sshd.service ] || ! grep -q "^$file${tab}l" changes/*/files.before changes/*/files.after || continue
    case $file in *[./]socket*) kind=socket ;; *) kind=service ;; esac
    # Of a file that has gone, only its folder has a time.
    until [ -e "$file" ]; do file=${file%/*}; done
    case $file in */systemd/*) is_latest /generator "$file" /run/systemd/generator* || return; file='/run/systemd/generator*' ;; esac
    is_latest /invocation: $file /run/systemd/units/invocation:ssh.$kind /run/systemd/units/invocation:sshd.$kind \
      /run/systemd/units/invocation:dropbear.$kind || return
  done
}

# A unit's other name is enough for `is-enabled`, and starts nothing.
at_boot() {
  state=$(systemctl is-enabled "$1")
  for link in /etc/systemd/system/*s/"$1"; do [ "$state" = enabled ] && [ ! -L "$link" ] || echo "$state"; done
}

# Fails if the changes have left nothing that starts sshd at the next boot.
would_start() {
  case $(changed_launchers) in *sshd_not*) [ ! -e /etc/ssh/sshd_not_to_be_run ] || return ;; esac
  case $(systemctl get-default) in rescue* | emergency*) return 1 ;; esac
  states=$(for unit in ssh sshd dropbear; do at_boot $unit.service; at_boot $unit.socket; done)
  case $newline$states$newline:$(changed_launchers) in
    *"${newline}enabled$newline"*:*) ;;
    *masked*:* | *:*.wants/*) false ;;
  esac
}

# What sshd's files come to for this login, from where the client is.
sshd_settings() {
  [ "$uid" = 0 ] && read -r _ peer _ own_address own_port <"$sf_guard/signs/peer" && [ -n "$own_port" ] &&
    sshd -T -C "user=$login,host=$peer,addr=$peer,laddr=$own_address,lport=$own_port"
}

# Serves one login through two pipes in a `door`, with the `new` settings or the `old`. It listens on no port.
# With `doubt`, a login that works there does not show that one will work after a restart. With `shut`, none will.
rehearse() {
  door=$sf_guard/door.$serial settings=$sf_guard/changes/1/sshd.before
  [ "$1" = old ] || ! has_systemd || [ -z "$(changed_launchers)" ] || would_start || { echo shut; return; }
  [ -s "$settings" ] || return 0
  if [ "$1" = new ] && sshd_settings >changes/sshd.now; then
    # A pipe has no address for a rule like ops@192.0.2.1 to match.
    ! grep -Eq "^(allow|deny)users ($login|[^@]*[*?][^@]*)@" changes/sshd.now && sshd -t -f changes/sshd.now || return 0
    { differing "$settings" changes/sshd.now; differing changes/sshd.now "$settings"; } | grep -q '^listenaddress ' &&
      echo doubt
    settings=$sf_guard/changes/sshd.now
  elif [ "$1" = new ]; then
    settings=/etc/ssh/sshd_config
  fi
  [ -z "$(changed_launchers)" ] || echo doubt
  mkdir -m 711 "$door" && mkfifo "$door/in" "$door/out" && chown "$login_id" "$door/in" "$door/out" || return 0
  # Its pipes go once they are open, or a second try would wait for ever.
  timeout 600 sh -c 'exec <"$2/in" >"$2/out"; rm -r "$2"; exec "$0" -i -f "$1"' "$(command -v sshd)" "$settings" "$door" >/dev/null &
  echo "door $door"
}
