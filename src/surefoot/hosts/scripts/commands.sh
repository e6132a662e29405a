# Running commands. Descriptor 3 is the client's control line, and 5 the way back to it.

private_folders() {
  : "${sf_uid:=$(id -u)}"
  for sf_folder in /var/tmp/surefoot /tmp/surefoot /dev/shm/surefoot "$HOME/.surefoot"; do
    "$@" "$sf_folder-$sf_uid" && return
  done
  return 1
}

is_ours() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }

try_folder() { { [ -e "$2" ] || mkdir -m 700 "$2"; is_ours "$2"; } && "$1" "$2"; }

# Calls $1 with one private folder after another, until it succeeds.
in_private_folder() { private_folders try_folder "$1"; }

# A job's record is a few lines in one block, so it can be completed even if the disk fills up meanwhile.
create_record() {
  echo begun >"$1/$sf_job.job" || { rm -f "$1/$sf_job.job"; return 1; }
  sf_record=$1/$sf_job
  # Looking through thousands of records takes longer than most commands, so it is done once a day.
  if [ ! -e "$1/$sf_day.swept" ]; then
    true >"$1/$sf_day.swept"
    find "$1" -name images -prune -o ! -type d ! -perm -100 -mtime +30 -exec rm -f {} +
  fi
  return 0
}

note() { [ -z "$sf_record" ] || echo "$*" >>"$sf_record.job"; }

# Records a helper process under the name $1, so that `dismiss` can end it from anywhere.
note_process() { [ -z "$sf_record" ] || { identify "$2"; note "$1" "$2" "$birth"; }; }

dismiss() {
  while read -r key value rest; do
    [ "$key" = "$1" ] && lives "$value" "$rest" && kill "$value"
  done <"$sf_record.job"
}

if has bash; then sf_shell=bash; else sf_shell=sh; fi

# In GBK, Big5 and Shift JIS a character can swallow the backslash after it, so that a shell would split the
# text otherwise than the gate did. An empty value still keeps sudo from bringing in the system's default.
use_utf8() {
  for sf_name in LC_ALL LC_CTYPE LANG; do
    eval "sf_value=\${$sf_name-}"
    case $sf_value in
      '' | C | POSIX | *.[Uu][Tt][Ff]*) ;;
      *) sf_value=$(locale -a | grep -i -E -m 1 '^(C|en_US)\.utf-?8$') || sf_value=C ;;
    esac
    export "$sf_name=$sf_value"
  done
}

start_shell() {
  LC_ALL=$sf_lc_all
  [ -z "$sf_unicode" ] || use_utf8
  export_sudo_settings
  exec "$@" 2>&1 3<&- 5>&- 6<&-
}

# The command gets a session, or at least a process group, of its own. Its text arrives on stdin.
if has setsid; then
  launch() { put "$sf_script" | start_shell setsid $sf_shell; }
else
  launch() { put "$sf_script" | (set -m; exec 6<&0; start_shell $sf_shell <&6 & wait $!); }
fi

# A script may have called sudo inside.
has_foreign_process() {
  family=" $pid "
  gather
  for member in $alive; do kill -0 "$member" || return 0; done
  return 1
}

stop_command() {
  { [ -n "$sf_sudo" ] || { [ -n "$sf_job" ] && has_foreign_process; }; } &&
    report=$(as_root 'end_family "$1"' "$pid") || report=$(end_family "$pid")
  put "$report$newline"
}

outlive_client() {
  leave_claims
  if [ -z "$sf_job" ]; then
    ! lives "$pid" "$born" || stop_command
    return
  fi
  [ -z "$sf_fifo" ] || [ -n "$sf_checked" ] || accept_password >/dev/null || withdraw_password
  while lives "$pid" "$born"; do sleep 1; done
  sleep 1
}

# If sudo is `asking`, the client sends `password TEXT` or `decline`. It sends one last line for each command:
# `release` to use this shell again, `leave` if something in the background still holds the output, or `stop`.
# With no line, the client has gone.
take_orders() {
  while IFS= read -r order <&3 || order=; do
    case $order in
      'password '*) sf_password=${order#* }; if accept_password; then say accepted; else sf_password=; fi ;;
      decline) withdraw_password ;;
      *) break ;;
    esac
  done
}

# For `follow_up`, on descriptor 9.
tell() { [ -z "$sf_after" ] || echo "$*" >&9; }

watch() {
  [ -z "$sf_fifo" ] || offer_password
  # A sequel's orders come after the last one for its change, which descriptor 8 reports.
  order=release
  [ -z "$sf_behind" ] || read -r _ order <&8
  if [ "$order" = release ]; then take_orders; else order=${order:+stop}; fi
  tell order "$order"
  case $order in
    stop) stop_command ;;
    '') outlive_client ;;
  esac
  withdraw_password
  leave_job
  case $order in
    release) return ;;
    # Meanwhile the client takes its claims in another shell.
    stop | leave) if [ -n "$sf_claims" ]; then sleep 3; elif [ "$order" = stop ]; then sleep 1; fi ;;
  esac
  leave_claims
  [ -z "$sf_record" ] || dismiss keeper
  # The main shell would wait for the daemon, and so hold on to an SSH session.
  kill -s KILL $$
}

# Copies the command's output to the client. Without one it drains, so nothing meets a closed pipe.
relay() {
  trap '' PIPE
  while read -r word pid && [ "$word" != pid ]; do :; done
  identify "$pid"
  born=$birth
  note pid "$pid" "$born"
  [ -z "$sf_job" ] || enter_job
  say started
  exec 6<&0
  cat <&6 &
  copier=$!
  note_process copier $copier
  # Descriptor 6 stays open: bash before 5.0 corrupts its memory on closing both stdin and a copy of it.
  watch &
  if ! wait $copier; then
    cat >/dev/null
    [ -n "$sf_record" ] && read_record && [ -n "$status" ] && say exit "$status"
  fi
  say idle
  tell idle
  wait
}

# Passes its input on, and saves the end of it. If a daemon holds the input, `dismiss keeper` marks the end.
# A command that has a secret may print it, so nothing of its output is saved.
keep_tail() {
  trap '' PIPE
  exec 3<&- 5>&- 6<&0 7>&1
  { tee /dev/fd/4 <&6 4>&1 >&7 & note_process keeper $!; } |
    { [ -z "$sf_secret" ] && tail -c 16384 >"$sf_record.tail" || cat >/dev/null; }
  note closed
  exec >/dev/null 7>&-
  read -r _ && exec cat
}

execute() {
  launch 9>&-
  set -- $?
  tell status "$1"
  note exit "$1"
  [ -z "$sf_record" ] || [ -z "$sf_seal" ] || (eval "$sf_seal") </dev/null >>"$sf_record.image" 3<&- 5>&- 9>&-
  say exit "$1"
}

# What this finds out stays in the shell, for its next commands.
prepare_command() {
  sf_record= sf_fifo= sf_checked= sentinel= job_entries=
  if [ -n "$sf_job" ]; then
    if [ -n "$sf_cwd_given" ]; then
      [ "$sf_hashed" = "$PWD" ] || sf_hash=$(put "$PWD" | hash_input) sf_hashed=$PWD
      sf_twin=$sf_twin-${sf_hash%% *}
    fi
    ! held "$sf_twin.*.job" || (refuse_orphaned_twin) || return
  fi
  [ -z "$sf_may_sudo" ] || prepare_sudo || return
  [ -n "$sf_job" ] && in_private_folder create_record || return 0
  [ -z "$sf_before" ] || (eval "$sf_before") </dev/null >"$sf_record.image" 3<&- 5>&- 9>&-
  return 0
}

supervise() { if [ -n "$sf_record" ]; then execute | keep_tail | relay; else execute | relay; fi; }

# Says the rest of "$@", which ends a reply. If the status $1 is 0, the read that came with the request then starts.
conclude() {
  [ "$1" = 0 ] || sf_follows=
  shift
  [ -z "$sf_follows" ] || say follows
  say "$@"
  [ -z "$sf_follows" ] || sequel
}

# Runs $sf_after once the way to the client is free.
follow_up() {
  status= sf_behind=1
  while read -r word value && [ "$word" != idle ]; do
    case $word:$value in status:*) status=$value ;; order:release) sf_behind= ;; *) sf_follows= ;; esac
  done
  [ "$word" = idle ] || exit
  # After TERM or KILL, the way may be needed to report survivors.
  case $status in 137 | 143) ;; *) (cd /; eval "$sf_after") </dev/null 3<&- 5>&- ;; esac
  conclude "$status" finished 8<&0
}

run_command() {
  prepare_command || return
  if [ -z "$sf_after" ]; then supervise; else supervise 9>&1 >&5 | follow_up; fi
}

find_record() { is_ours "$1" && [ -f "$1/$sf_job.job" ] && sf_record=$1/$sf_job; }

report_image() {
  if [ -n "$sf_record" ]; then show_file "$sf_record.image"; else echo gap no_room; fi
  say image
}

read_record() {
  status= closed=
  while read -r key value rest; do
    case $key in
      pid) pid=$value born=$rest ;;
      exit) status=$value ;;
      closed) closed=1 ;;
    esac
  done <"$sf_record.job"
}

recover_job() {
  pid= patience=20
  private_folders find_record || return 0
  while read_record; [ -z "$closed" ] && [ $patience -gt 0 ]; do
    # The server may not have noticed that the old connection is dead, and output to it would stall the job.
    dismiss copier
    if [ -z "$status" ] && [ -n "$pid" ] && lives "$pid" "$born"; then
      # Writing ends this loop once nobody is listening.
      say waiting || exit
    else
      patience=$((patience - 1))
      [ $patience != 10 ] || dismiss keeper
    fi
    nap
  done
  cat "$sf_record.tail"
  say record "$status"
}

describe_host() {
  [ -r /etc/os-release ] && . /etc/os-release
  echo "system: ${PRETTY_NAME:-$(sw_vers -productName) $(sw_vers -productVersion)} ($(uname -srm))"
  echo "hostname: $(uname -n)"
  echo "user: $(id)"
  echo "working folder: $PWD"
  echo "shell: $sf_shell"
  [ -d /run/systemd/system ] && echo "init: systemd"
  put programs:
  for program in sudo apt-get dnf yum zypper apk pacman brew systemctl rc-service launchctl \
    docker podman kubectl nginx git curl python3; do
    has $program && put " $program"
  done
  echo
}
