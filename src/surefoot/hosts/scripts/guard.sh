# The client's side of the lock-out timer, whose folders are named $sf_name. Root and the login each have their own.

# Needs $sf_timer, the timer's script, and the login as $1. Only root can write where root's script lies.
stage_timer() {
  owner=$1 account=$(getent passwd "$1" || grep "^[^:]*:[^:]*:$1:" /etc/passwd)
  about=$(put "$account" | awk -F : -v q="'" '{ print "login=" q $1 q, "login_id=" $3, "home=" q $6 q; exit }')
  if [ "$(id -u)" = 0 ]; then set -- /var/lib /run; else set -- /var/tmp /tmp; fi
  find "$@" -maxdepth 1 -name 'surefoot-guard-*' -user "$(id -u)" -mtime +30 -exec rm -rf {} +
  for parent; do
    folder=$parent/$sf_name
    if [ ! -O "$folder" ] || [ -L "$folder" ]; then
      mkdir -m 711 "$folder" || continue
      mkdir -m 700 "$folder/changes" "$folder/signs" && chown "$owner" "$folder/signs"
    fi
    # These have their blocks from now on, so that a disk that fills up cannot silence the timer.
    (umask 022; cd "$folder" && echo >pid && echo "starting $(cut -d ' ' -f 1 signs/order | head -n 1)" >state &&
      put "sf_guard=$folder $about$newline$sf_timer" >timer) && sh "$folder/timer" start && return
    rm -rf "$folder"
  done
  return 1
}

guards() {
  for parent in /var/lib /run /var/tmp /tmp; do
    case $parent in */tmp) [ -O "$parent/$sf_name" ] || continue ;; esac
    [ ! -d "$parent/$sf_name" ] || echo "$parent/$sf_name"
  done
}

# With hidepid, root's process shows only by refusing our signal.
is_ticking() {
  read -r pid born <"$1/pid" && [ -n "$pid" ] && read -r boot </proc/sys/kernel/random/boot_id &&
    [ "${born%/*}" = "$boot" ] && case $(kill -0 "$pid" 2>&1) in '' | *permitted*) ;; *) false ;; esac
}

ticking() { for guard in $(guards); do ! is_ticking "$guard" || echo "$guard"; done; }

sign() { put "$sf_mark $3$newline" >"$1/signs/$2"; }

beat() { for guard in $(guards); do sign "$guard" beat "$1"; done; }

# The port that this connection came in by may have another number outside.
show_state() {
  for guard in $(guards); do sed "1s/^/phase /; /^port ${SSH_CONNECTION##* }\$/d; /^end\$/,\$d" "$guard/state"; done
}

# Gives the order $1 to the timers that follow, and waits for their answers.
order() {
  sf_order=$1
  shift
  for guard; do sign "$guard" order "$sf_order"; done
  for guard; do
    patience=600
    while read -r phase serial <"$guard/state" && [ "$serial" != "$sf_mark" ] && [ $((patience -= 1)) -gt 0 ]; do
      [ "$phase" = starting ] && [ $patience -gt 500 ] || is_ticking "$guard" || break
      nap
    done
  done
  show_state
}

# $1 is the order, and $2 the job. With $3 the change uses sudo, and needs root's timer. $sf_stage starts a timer.
arm() {
  case $(show_state) in *'phase restored'*) show_state; return ;; esac
  guard=$(ticking | head -n 1)
  case $guard:$3 in
    :* | */tmp/*:?*)
      if [ -n "$3" ]; then (as_root "$sf_stage" "$(id -u)"); else (as_login "$sf_stage" "$(id -u)"); fi >/dev/null || return
      if [ -n "$3" ] || is_root; then guard=$(guards | grep -v /tmp/); else guard=$(guards | grep /tmp/); fi
      ;;
  esac
  beat "$2"
  for each in $guard; do sign "$each" peer "$SSH_CONNECTION"; done
  order "$1" $guard
}

# Also what a timer that has ended left behind, where that needs no question.
release() {
  order release $(ticking)
  for guard in $(guards); do
    if [ -O "$guard" ]; then
      rm -rf "$guard"
    elif [ -n "$sf_password" ] || sudo -n -l sh; then
      (as_root 'rm -rf "$1"' "$guard")
    fi >/dev/null
  done
}

# Whether a timer can be promised. With $1 it takes sudo.
may_arm() {
  has setsid && [ -r /proc/uptime ] || return
  [ -z "$1" ] || allows sh
}
