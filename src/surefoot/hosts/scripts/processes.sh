# Finding and ending processes, through /proc or else ps.

has_proc() { [ -r /proc/self/stat ]; }

# Sets $birth to something that tells the live process $1 from any other that had or will have its id.
identify() {
  birth=
  if has_proc; then
    read -r line <"/proc/$1/stat" || return
    read -r boot </proc/sys/kernel/random/boot_id
    set -- ${line##*) }
    [ "$1" != Z ] && birth=$boot/${20}
  else
    set -- $(LC_ALL=C TZ=UTC ps -o stat= -o lstart= -p "$1")
    case ${1:-Z} in Z*) return 1 ;; esac
    shift
    birth=$*
  fi
}

lives() { identify "$1" && [ "$birth" = "$2" ]; }

# One word for each live process: id:parent:group:session.
list_processes() {
  if has_proc; then
    cat /proc/[0-9]*/stat | while read -r line; do
      set -f -- ${line##*) }
      [ "$1" = Z ] || echo "${line%% *}:$2:$3:$4"
    done
  else
    ps -A -o pid= -o ppid= -o pgid= -o stat= | while read -r id parent group state; do
      case $state in Z*) ;; *) echo "$id:$parent:$group:$group" ;; esac
    done
  fi
}

# Sets $alive to the live processes that descend from $family, or are in a group or session that one of
# them leads. $family keeps growing, so an orphan is still found after its parent has gone.
gather() {
  table=$(set +f; list_processes)
  grown=1
  while [ -n "$grown" ]; do
    grown= alive=
    for row in $table; do
      IFS=:
      set -- $row
      unset IFS
      case $family in
        *" $1 "*) ;;
        *" $2 "* | *" $3 "* | *" $4 "*) family="$family$1 " grown=1 ;;
        *) continue ;;
      esac
      alive="$alive $1"
    done
  done
  [ -n "$alive" ]
}

# Ends the command $1 and all it started: TERM, three seconds to tidy up, then KILL.
end_family() {
  family=" $1 "
  if gather; then
    kill -s TERM $alive
    kill -s CONT $alive
    sleep 3 >/dev/null &
    timer=$!
    while gather && kill -0 $timer; do nap; done
    kill $timer
    for _ in 1 2 3 4 5; do
      gather || break
      kill -s KILL $alive
      nap
    done
    gather
  fi
  say survivors $alive
}
