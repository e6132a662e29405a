# What rewritten commands call. The text is sent on one line, and descriptors 7 to 9 stand for three free ones.

sf_return() { return "$1"; }

# Ends the command on a failure that `set -e` would overlook.
sf_stop() {
  set -- $?
  case $- in *e*) exit "$1" ;; esac
  return "$1"
}

# Runs sf_body in a subshell with the `$?` and the `set -e` that it would have had.
sf_apart() {
  (set "$sf_errexit"; sf_return "$sf_was" && :; sf_body "$@")
  sf_code=$?
}

sf_carry_on() {
  case $- in *e*) sf_errexit=-e ;; *) sf_errexit=+e ;; esac
  set +e
}

sf_relayed() {
  { sf_apart "$@" 7>&-; echo "status $sf_code" >&8; } | { "$sf_relay" bs=65536 >&7 2>/dev/null || echo closed >&8; }
}

# Runs sf_body, a stage that writes to a pipe. It has not failed if it only met a closed pipe.
# Some programs catch SIGPIPE and exit as they like. With $sf_relay, `dd` behind them meets the closed pipe first.
# Some kinds of `cat` would notice it even with nothing to write.
sf_stage() {
  sf_carry_on
  sf_said=
  if [ -n "$sf_relay" ] && sf_relay=$(command -v dd); then
    { sf_said=$(sf_relayed "$@" 8>&1); } 7>&1
    sf_code=${sf_said##*status }
    sf_code=${sf_code%%[!0-9]*}
  else
    sf_apart "$@"
  fi
  case $sf_code:$sf_said in 141:* | *closed*status*) sf_said=closed sf_code=0 ;; esac
  return "${sf_code:-1}"
}
