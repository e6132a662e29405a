# What the timer knows of sshd: where it listens, and whether it has loaded its files.

sshd_ports() {
  { sshd -T | grep '^listenaddress '; systemctl show -p Listen ssh.socket sshd.socket; } |
    sed -n -E 's/.*:([0-9]+)( .*)?$/port \1/p' | sort -u
}

# Those of the changed files that say how the service is started.
changed_launchers() {
  cat changes/*/changed | grep -E '^/etc/(default/ssh|sysconfig/sshd|systemd/system/(.*/)?ssh|ssh/sshd_not|.*dropbear)'
}

# sshd writes its pid file at each start and reload. A command's words may only promise one for later.
sshd_loaded() {
  [ -s /run/sshd.pid ] || return 0
  set -- /etc/ssh/sshd_config* /etc/ssh/sshd_config.d/* /etc/ssh/ssh_host_* /etc/crypto-policies/*/* $(changed_launchers)
  set -- "$@" $(awk -F "$tab" '$2 ~ /^\/etc\/ssh\// { print $1, $1 "/*" }' changes/*/links)
  case $(TZ=UTC0 stat -c '%z %n' "$@" /run/sshd.pid | sort | tail -n 1) in
    *' /run/sshd.pid') echo 'loaded sshd' ;;
    *) echo 'unloaded sshd' ;;
  esac
}

# What sshd's files come to for this login, from where the client is.
sshd_settings() {
  [ "$uid" = 0 ] && read -r _ peer _ own_address own_port <"$sf_guard/signs/peer" && [ -n "$own_port" ] &&
    sshd -T -C "user=$login,host=$peer,addr=$peer,laddr=$own_address,lport=$own_port"
}

# Serves one login through two pipes in a `door`, with the `new` settings or the `old`. It listens on no port.
# With `doubt`, a login that works there does not show that one will work after a restart.
rehearse() {
  door=$sf_guard/door.$serial settings=$sf_guard/changes/1/sshd.before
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
