# Locks that hold across logins. A process shows its interest by an empty entry in each of $sf_places:
#   .surefoot.KEY.OWNER.ROLE.PID.BIRTH
# An entry counts only while that process lives, so none is ever taken over, and none is opened.
# The roles are `want`, `have` and `job`. The first two lapse after five minutes unless they are entered
# again, since a server can take hours to notice that a connection is dead.

# Sets $stamp to the PID.BIRTH of the live process $1.
stamp() {
  identify "$1" || return
  stamp=$1 IFS='/ :'
  set -- $birth
  IFS=-
  stamp="$stamp.$*"
  unset IFS
}

# Fails if there is no room for any of the entries "$@".
enter() {
  sf_names=$* sf_new= sf_old=
  for sf_place in $sf_places; do
    for sf_name in $sf_names; do
      set -- "$sf_place/.surefoot.$sf_name"
      if [ -O "$1" ] && [ ! -L "$1" ]; then sf_old="$sf_old $1"; else sf_new="$sf_new $1"; fi
    done
  done
  [ -z "$sf_old" ] || touch -c $sf_old
  # A named pipe needs no room on a full disk.
  [ -z "$sf_new" ] || mkdir -m 700 $sf_new || mkfifo -m 0 $sf_new
  for sf_name in $sf_old $sf_new; do [ -e "$sf_name" ] && return; done
  return 1
}

# Removes the entries that match the patterns "$@".
retract() {
  set +f
  sf_old=
  for sf_name; do
    for sf_place in $sf_places; do
      for sf_entry in $sf_place/.surefoot.$sf_name; do
        case $sf_entry in *[!A-Za-z0-9./-]*) ;; *) sf_old="$sf_old $sf_entry" ;; esac
      done
    done
  done
  [ -z "$sf_old" ] || rmdir $sf_old || rm -f $sf_old
}

is_live() {
  holder=${1%.*}
  holder=${holder##*.}
  case $holder in '' | 0* | *[!0-9]*) return 1 ;; esac
  if stamp "$holder"; then
    [ "$stamp" = "$holder.${1##*.}" ]
  else
    # With hidepid, another login's process shows only by refusing our signal.
    [ ! -r "/proc/$holder/stat" ] && identify $$ &&
      case ${1##*.}:$(kill -0 "$holder" 2>&1) in "$boot"*:*permitted*) ;; *) false ;; esac
  fi
}

# Sets $holder to a process whose entry matches the KEY.OWNER.ROLE in $1, and whose owner is not $2.
held() {
  for sf_place in $sf_places; do
    for sf_entry in $sf_place/.surefoot.$1.*; do
      case $sf_entry in *".${2-none}."*) continue ;; esac
      if is_live "$sf_entry"; then
        case $sf_entry in *.job.*) return 0 ;; esac
        [ -n "$(find "$sf_entry" -prune -mmin +5)" ] || return 0
      elif [ -O "$sf_entry" ]; then
        rmdir "$sf_entry" || rm -f "$sf_entry"
      fi
    done
  done
  return 1
}

# Takes the key $1 for the owner $2, giving up on finding it taken $3 times. Returns 2 if there is no room.
# Each rival enters before it looks, so at most one of them sees no other.
take() {
  stamp $$
  sf_self=$stamp sf_turn=0 sf_taken=0
  while enter "$1.$2.want.$sf_self"; do
    held "$1.*.*" "$2" || return 0
    retract "$1.$2.want.$sf_self"
    sf_rival=$holder
    if held "$1.*.job" "$2" || held "$1.*.have" "$2"; then sf_rival=$holder sf_taken=$((sf_taken + 1)); fi
    [ $sf_taken -lt "$3" ] && [ $((sf_turn += 1)) -lt 200 ] || return 1
    # The owner's name is random, so rivals come back at different times.
    sf_pause=$((0x${2%?????????} / sf_turn % 170 + 1030))
    sleep "0.${sf_pause#1}" || sleep 1
  done
  return 2
}
