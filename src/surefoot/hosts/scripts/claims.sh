# Which machine this is, and who is changing it. $sf_claims lists the client's claims, each as KEY.OWNER.

# Some logins get a /tmp of their own, and macOS has no /dev/shm.
sf_places='/tmp /dev/shm'

# Takes or renews every claim for this shell. Three looks allow for a release that is still on its way.
hold_claims() {
  for claim in $sf_claims; do
    take "${claim%.*}" "${claim#*.}" 3
    case $? in
      0) enter "$claim.have.$sf_self" || : ;;
      1) say refused claimed "$sf_rival"; return 1 ;;
      2) say refused no_room_for_claim; return 1 ;;
    esac
  done
}

# Whether this shell's entry for the claim $1 is there, and nobody else's.
is_sole_holder() {
  sf_own=
  for sf_place in $sf_places; do
    for sf_entry in "$sf_place/.surefoot.${1%.*}".*; do
      case $sf_entry in *".$1.have.$$."*) sf_own=1 ;; *".$1."* | *'.*') ;; *) return 1 ;; esac
    done
  done
  [ -n "$sf_own" ]
}

# Entries that were made or renewed in the last half minute are far from lapsing, so a look is enough.
claims_stand() {
  sf_now=
  read -r sf_now _ </proc/uptime && [ "$sf_held" = "$sf_claims" ] && [ $((${sf_now%.*} - sf_held_at)) -lt 30 ] || return
  for sf_claim in $sf_claims; do is_sole_holder "$sf_claim" || return; done
}

keep_claims() { claims_stand || { sf_held=; (hold_claims) && sf_held=$sf_claims sf_held_at=${sf_now%.*}; }; }

# A change that still runs keeps its part of the claim.
release_claim() { retract "$1.want.*" "$1.have.*"; }

leave_claims() { [ -z "$sf_claims$sf_twin" ] || { stamp $$ && retract "*.want.$stamp" "*.have.$stamp"; }; }

trap leave_claims EXIT

# The process $pid holds the claims too. $sf_twin is the key of its text, where `have` says that its client lives.
enter_job() {
  stamp $$ && set -- "$sf_twin.$sf_mark.have.$stamp" && stamp "$pid" || return
  for claim in $sf_claims "$sf_twin.$sf_mark"; do set -- "$@" "$claim.job.$stamp"; done
  enter "$@"
  job_entries="*.job.$stamp"
}

leave_job() { [ -z "$job_entries" ] || retract "$job_entries" "$sf_twin.$sf_mark.have.*"; }

refuse_orphaned_twin() {
  # Its client may have gone just now.
  nap
  for place in $sf_places; do
    for twin in "$place/.surefoot.$sf_twin".*.job.*; do
      twin=${twin#*.surefoot.}
      twin=${twin%%.job.*}
      ! held "$twin.have" && held "$twin.job" && fail still_running "$holder"
    done
  done
  return 0
}

show_lines() { for file; do read -r line <"$file" && echo "$line"; done; }

# Prints what tells this machine from its clones. Any login can read it, and a reboot or a new name leaves it.
machine_traits() {
  show_lines /etc/machine-id || show_lines /var/lib/dbus/machine-id
  if [ ! -r /proc/self/mountinfo ]; then
    ioreg -rd1 -c IOPlatformExpertDevice | grep IOPlatformUUID || sysctl -n kern.hostuuid || uname -n
    return
  fi
  cards= links=
  for link in /sys/class/net/*; do
    read -r origin <"$link/addr_assign_type"
    if [ -e "$link/device" ] && [ -e "$link/bonding_slave" ]; then cards="$cards $link/bonding_slave/perm_hwaddr"
    elif [ -e "$link/device" ] && [ "$origin" = 0 ]; then cards="$cards $link/address"
    elif [ "$origin" != 1 ] && [ "${link##*/}" != lo ]; then links=${links:-$link/address}
    fi
  done
  show_lines $cards
  # Outside containers the root folder says nothing more, and some systems boot into a new one after updates.
  case $cards:$(readlink /proc/self/ns/pid) in ?*:'' | ?*:*4026531836*) return ;; esac
  while read -r _ _ _ source target options; do
    [ "$target" != / ] || root=$source upper=$options
  done </proc/self/mountinfo
  echo "root $root $(stat -c %.9W /)"
  case $upper in
    *upperdir=*) upper=${upper#*upperdir=}; echo "${upper%%,*}" ;;
    *) [ -n "$cards" ] || show_lines $links ;;
  esac
}

locate() {
  (machine_traits)
  printf '\000'
  pwd -P
  sf_linked=
  for sf_entry in "$HOME/.ssh" "$HOME"/.ssh/authorized_*; do [ ! -L "$sf_entry" ] || sf_linked=linked; done
  say location "${sf_uid:=$(id -u)}" $sf_linked
}
