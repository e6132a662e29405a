# sudo without a terminal. $sf_password is never exported.

is_root() { [ "${sf_uid:=$(id -u)}" = 0 ]; }

# With a password, fails unless sudo accepts it at a single try. Without, fails unless some rule needs none.
check_sudo() {
  is_root && return
  has sudo || fail sudo_missing
  if [ -n "$sf_password" ]; then
    refusal=$(put "$sf_password$newline" | LC_ALL=C sudo -k -S -p '' -v 2>&1) && return
  else
    refusal=$(LC_ALL=C sudo -k -n true 2>&1) && return
    sf_rules=$(LC_ALL=C sudo -k -n -l)
    case $sf_rules in *'('*')'*) return ;; esac
  fi
  fail sudo_refused "$refusal"
}

# Asks without trying, and fails with 2 if only the password would tell. Systems give these groups all of sudo.
allows() {
  is_root && return
  sf_rules=$(LC_ALL=C sudo -n -l 2>&1) && { sudo -n -l "$@"; return; }
  case $sf_rules in *'is required'*) sf_rules= ;; *) return 1 ;; esac
  case " $(id -Gn) " in *' sudo '* | *' wheel '* | *' admin '*) return 0 ;; esac
  [ -n "$sf_password" ] || return 2
  put "$sf_password$newline" | sudo -k -S -p '' -l "$@"
}

# Runs the script $1 as root, with $2 as its argument. If sudo leaves the password unread, it is skipped.
as_root() {
  is_root && { as_login "$@"; return; }
  how=-n
  [ -z "$sf_password" ] || { check_sudo; how='-k -S'; }
  put "$sf_password$newline$sf_mark${newline}sf_mark=$sf_mark$newline$sf_library$newline{ exec 2>/dev/null; $1$newline}" |
    LC_ALL=C sudo $how -p '' sh -c 'until [ "$line" = "$0" ]; do read -r line || exit; done; exec sh -s -- "$1"' \
      "$sf_mark" "$2" 2>&1
}

save_script() {
  sf_saved=$1/script.$sf_mark
  put "sf_mark=$sf_mark$newline$sf_library${newline}exec 2>/dev/null </dev/null; $sf_text" >"$sf_saved" ||
    { rm -f "$sf_saved"; return 1; }
}

# Like as_root, for a script that holds no secret. Nothing follows the password on stdin, so a wrong one is tried
# only once even without a check beforehand, which would double the time that authentication takes.
as_root_at_one_try() {
  sf_text=$1
  [ -n "$sf_password" ] && in_private_folder save_script || { as_root "$1" ''; return; }
  put "$sf_password$newline" | LC_ALL=C sudo -k -S -p '' sh "$sf_saved" 2>&1
  set -- $?
  rm -f "$sf_saved"
  return "$1"
}

# Runs the script $1 as root if sudo lets it. If not, says so and runs it as the login.
as_root_or_login() {
  if sf_said=$(as_root_at_one_try "$1"); then put "$sf_said$newline"; else say unprivileged; eval "$1"; fi
}

as_login() {
  sf_call=$1
  shift
  eval "$sf_call"
}

# A command's sudo reads the password from a named pipe, through an askpass program.

make_fifo() { mkfifo -m 600 "$1/askpass.$sf_mark" && sf_fifo=$1/askpass.$sf_mark; }

install_helpers() {
  set -- "$1/$sf_helpers_name"
  [ -d "$1" ] || mkdir -p "$1" || return
  for helper in "$1/askpass" "$1/sudo"; do
    [ -s "$helper" ] || {
      put "#!/bin/sh$newline$sf_wrapper$newline" >"$helper.$$" && chmod 700 "$helper.$$" && mv -f "$helper.$$" "$helper"
    } || return
  done
  SUDO_PROMPT= "$1/askpass" && sf_helpers=$1
}

prepare_sudo() {
  has sudo || return 0
  [ -s "$sf_helpers/sudo" ] || { sf_helpers=; in_private_folder install_helpers; }
  is_root && return
  if [ -n "$sf_sudo" ] && [ -n "$sf_password" ]; then (check_sudo) && sf_checked=1 || return; fi
  in_private_folder make_fifo || [ -z "$sf_checked" ] || (fail no_room_for_sudo)
}

export_sudo_settings() {
  [ -z "$sf_helpers" ] || [ -z "$sf_may_sudo" ] || PATH=$sf_helpers:$PATH
  [ -n "$sf_fifo" ] || return 0
  # Where no folder allows programs, the original sudo still works: it turns to askpass if DISPLAY is
  # set at all, and passes it the prompt, so that `head FIFO` serves.
  SUDO_ASKPASS=${sf_helpers:+$sf_helpers/askpass}
  export SUDO_ASKPASS="${SUDO_ASKPASS:-$(command -v head)}" SUDO_PROMPT="$sf_fifo" DISPLAY="${DISPLAY-}"
  export SUREFOOT_SUDO_READY="${sf_password:+1}"
}

# Each copy is one write whose length divides 512, so each of several readers starts at the beginning of one.
# sudo reads up to the carriage return. The writer ends when descriptor 7, the last reader, closes.
feed_password() {
  sf_checked=1
  exec 7<>"$sf_fifo"
  (
    exec >"$sf_fifo" 3<&- 5>&- 7<&-
    copy=$sf_password$(printf '\r')
    while [ ${#copy} -lt 127 ] || [ $((512 % (${#copy} + 1))) != 0 ]; do copy="$copy "; done
    while put "$copy$newline"; do :; done
  ) &
}

accept_password() { [ -n "$sf_password" ] && (check_sudo) && feed_password; }

needs_no_password() {
  LC_ALL=C sudo -k -n -l | awk '/^ +\(/ { rules++; if (!/\) ([A-Z_]+: )*NOPASSWD:/ || /[ ,]PASSWD:/) asks = 1 } END { exit asks || !rules }'
}

# Opening the pipe waits for a reader, which shows that some sudo really needs the password.
offer_password() {
  [ -z "$sf_checked" ] || { feed_password; return; }
  (
    exec 3<&- 5>&- 8>"$sf_fifo"
    # sudo asks before it refuses a command. Any password passes our check then, and a wrong one would fail three times.
    ! needs_no_password || exec rm -f "$sf_fifo"
    accept_password >/dev/null || say asking
    exec sleep 86400 >/dev/null
  ) &
  sentinel=$!
}

withdraw_password() {
  [ -n "$sf_fifo" ] || return 0
  [ -z "$sentinel" ] || { kill -s KILL "$sentinel"; wait "$sentinel"; }
  # A sudo that was put in the background may not have asked yet. Any that waits in vain is woken.
  (exec >/dev/null 3<&- 5>&- 8<>"$sf_fifo"; [ -z "$sf_checked" ] || sleep 3; exec rm -f "$sf_fifo") &
  exec 7<&-
  sf_fifo=
}
