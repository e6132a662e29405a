# sudo without a terminal. $sf_password is never exported.

is_root() { [ "${sf_uid:=$(id -u)}" = 0 ]; }

# Fails unless sudo works, with the password if there is one. sudo gets a single try at it.
check_sudo() {
  is_root && return
  has sudo || fail sudo_missing
  if [ -n "$sf_password" ]; then
    refusal=$(put "$sf_password$newline" | LC_ALL=C sudo -k -S -p '' -v 2>&1) && return
  else
    refusal=$(LC_ALL=C sudo -k -n true 2>&1) && return
    sudo -k -n -v && return
  fi
  case $refusal in
    *'try again'* | *'incorrect password'* | *'uthentication failed'*) fail sudo_rejected ;;
    *'password is required'* | *'authentication is required'*) fail sudo_needs_password ;;
    *) fail sudo_refused "$refusal" ;;
  esac
}

make_fifo() { sf_fifo=$1/askpass.$sf_mark$sf_stopping && mkfifo -m 600 "$sf_fifo"; }

prepare_password() {
  sf_fifo=
  [ -n "$sf_password" ] || return 0
  check_sudo
  in_private_folder make_fifo || fail no_room_for_sudo
}

# Runs "$@" so that any sudo below it finds the password. sudo calls its askpass program with the prompt
# as the argument, so `head FIFO` serves, and nothing needs disk space or a mount that allows programs.
# The password comes padded to 512 bytes, so each of several readers starts at the beginning of a copy.
with_password() {
  [ -n "$sf_fifo" ] || { "$@"; return; }
  # The writer ends when descriptor 7, the last reader, closes.
  exec 7<>"$sf_fifo"
  (exec >"$sf_fifo" 3<&- 5>&- 7<&-; while put "$sf_password$sf_padding"; do :; done) &
  (
    # Without a terminal, sudo turns to askpass by itself if DISPLAY is set at all.
    export SUDO_ASKPASS="$(command -v head)" SUDO_PROMPT="$sf_fifo" DISPLAY="${DISPLAY-}"
    "$@" 7<&-
  )
  set -- $?
  # A sudo that was put in the background may not have asked yet.
  (exec >/dev/null 3<&- 5>&-; sleep 3; rm -f "$sf_fifo") &
  exec 7<&-
  return "$1"
}

root_shell() {
  if [ -n "$sf_fifo" ]; then how=-A; else how=-n; fi
  put "sf_mark=$sf_mark$newline$sf_library$newline{ exec 2>/dev/null; $1$newline}" |
    sudo $how sh -s -- "$2" 2>&1
}

# Runs the script $1 as root, with $2 as its argument.
as_root() {
  is_root && { as_login "$@"; return; }
  prepare_password
  with_password root_shell "$@"
}

as_login() {
  sf_call=$1
  shift
  eval "$sf_call"
}
