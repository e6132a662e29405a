# Stands first on a command's PATH as `sudo`, so that it also serves behind `xargs` and inside scripts.
# Under the name `askpass`, it prints the password.

case $0 in */askpass) [ -z "$SUDO_PROMPT" ] || head -n 1 "$SUDO_PROMPT" | LC_ALL=C cut -d "$(printf '\r')" -f 1; exit ;; esac

# A command that has secrets passes the arguments in the environment, which `ps` does not show. Behind xargs or in
# a script it cannot, so this starts again without them.
if [ -z "${SUREFOOT_WORDS-}" ] && [ -n "${SUREFOOT_SECRETS-}" ] && mask "$*" && [ "$sf_masked" != "$*" ]; then
  for sf_word; do export "SUREFOOT_WORD$((SUREFOOT_WORDS += 1))=$sf_word"; done
  export SUREFOOT_WORDS
  exec "$0"
fi
while [ "${SUREFOOT_WORDS:-0}" -gt 0 ]; do
  eval "set -- \"\$SUREFOOT_WORD$SUREFOOT_WORDS\" \"\$@\"; unset SUREFOOT_WORD$SUREFOOT_WORDS"
  SUREFOOT_WORDS=$((SUREFOOT_WORDS - 1))
done
unset SUREFOOT_WORDS

set -f
IFS=:
for sf_folder in $PATH; do
  case $sf_folder in */surefoot-bin.*) continue ;; esac
  sf_real=$sf_folder/sudo
  [ -x "$sf_real" ] && break
done
unset IFS

# Sets $sf_runs if the options are those of running something, and $sf_stdin if the caller has a password.
# $sf_keeps says that the whole environment is to be kept. The last $sf_words of the arguments are the command.
read_options() {
  sf_runs=1 sf_stdin= sf_shell= sf_keeps= sf_words=0
  while [ $# -gt 0 ]; do
    case $1 in -i* | -s | --login | --shell) sf_shell='sh bash zsh' ;; esac
    case $1 in -E* | -[Hin]E* | --preserve-env) sf_keeps=1 ;; esac
    case $1 in
      -[ugpCDRT] | -[HEin]u | --user | --group | --prompt | --chdir) [ $# = 1 ] || shift ;;
      -[ugp]?* | --*=* | --preserve-env | --login | --shell | --set-home | --non-interactive) ;;
      --stdin | -S* | -[!-]*S*) sf_stdin=1 ;;
      --) sf_words=$(($# - 1)); return ;;
      [A-Za-z_]*=*) ;;
      [!-]*) sf_words=$#; return ;;
      -*[!AEHbikns]*) sf_runs= ;;
    esac
    shift
  done
  [ -n "$sf_shell" ] || sf_runs=
}

# sudo refuses a variable unless the rule is ALL or has SETENV, so none of the other rules may fit "$@".
allows_variables() {
  sf_allowed=
  while read -r sf_rule; do
    case $sf_rule in
      *NOSETENV:* | *'!setenv'*) return 1 ;;
      *SETENV:*) sf_allowed=1; continue ;;
      '('*' ALL' | '('*' ALL,'*) sf_allowed=1 ;;
    esac
    for sf_program in $sf_rule; do
      sf_program=${sf_program%,}
      case $sf_program in ^* | /*/) return 1 ;; /*) ;; *) continue ;; esac
      for sf_word in "$@" $sf_shell; do
        case ${sf_word##*/} in ${sf_program##*/}) return 1 ;; esac
      done
    done
  done
  [ -n "$sf_allowed" ]
}

# Asks for a password only if the command itself would.
list_rules() {
  if [ -n "$sf_rules" ]; then
    printf '%s\n' "$sf_rules"
  elif [ -z "$sf_ask" ] || [ -z "${SUREFOOT_SUDO_READY-}" ]; then
    "$sf_real" -n -l || [ -z "$sf_ask" ] || "$sf_real" -n true || "$sf_real" -A -l
  else
    "$sf_real" -A -l
  fi
}

# Trying it in vain would ask for a password, and be reported as an incident.
may_run_sh() {
  sf_listed=$(list_rules </dev/null 2>/dev/null) || return 0
  printf '%s\n' "$sf_listed" | grep -qE '^ *\(.*([ :]ALL|/sh|/bin/\*?)(,|$)'
}

read_options "$@"
sf_ask= sf_rules= sf_exec=exec
if [ -p "${SUDO_PROMPT-}" ] && [ -z "$sf_stdin" ]; then
  case ${1-} in -n | --non-interactive) shift ;; esac
  case $*:$("$sf_real" -V 2>&1) in
    -[kKVh]:* | --version:* | --help:*) ;;
    # These have no askpass, but remember a password for the children of one process.
    *':sudo-rs 0.2.'[0-9] | *':sudo-rs 0.2.10')
      sf_exec= sf_ask=-n
      "$sf_real" -n -v 2>/dev/null || {
        sf_typed=$("$SUDO_ASKPASS")
        [ -z "$sf_typed" ] || printf '%s\n' "$sf_typed" | "$sf_real" -S -p '' -v
      }
      sf_rules=$("$sf_real" -n -l 2>/dev/null)
      ;;
    *) sf_ask=-A ;;
  esac
fi
if [ -n "${SUREFOOT_SECRETS-}${SUREFOOT_PASSED-}" ] && needs_secrets "$@"; then
  [ -n "$sf_runs" ] && [ -z "$sf_stdin" ] && may_run_sh && stash_command "$@" || {
    echo "sudo: not run, since it would log a secret or drop a variable. That needs plain options and a rule that allows sh." >&2
    echo "sudo: Otherwise pipe the secret to the command's input, or give the variable as an argument." >&2
    exit 1
  }
  eval "set -- $sf_call"
fi
if [ -n "$sf_runs" ] && [ -n "${DEBIAN_FRONTEND-}" ] && [ -d /etc/dpkg ] &&
  list_rules </dev/null 2>/dev/null | allows_variables "$@"; then
  set -- "DEBIAN_FRONTEND=$DEBIAN_FRONTEND" "$@"
fi
$sf_exec "$sf_real" $sf_ask "$@"
