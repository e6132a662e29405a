# The start of the sudo wrapper. sudo logs its arguments and the variables that it is told to keep, and drops the rest.
# So a command with secrets goes to sudo as a script, in a file that only its user can read, and that removes itself.
# $SUREFOOT_SECRETS has their names. $SUREFOOT_PASSED names what a script behind sudo reads, which goes the same way.

quote() {
  sf_rest=$1
  printf "'"
  while case $sf_rest in *\'*) ;; *) false ;; esac; do
    printf "%s'\\\\''" "${sf_rest%%\'*}"
    sf_rest=${sf_rest#*\'}
  done
  printf "%s' " "$sf_rest"
}

# Sets $sf_masked to $1 with each value replaced by its name.
mask() {
  sf_masked=$1
  for sf_name in $SUREFOOT_SECRETS; do
    eval "sf_value=\${$sf_name-}"
    sf_rest=$sf_masked sf_masked=
    while [ -n "$sf_value" ] && case $sf_rest in *"$sf_value"*) ;; *) false ;; esac; do
      sf_masked=$sf_masked${sf_rest%%"$sf_value"*}\$$sf_name sf_rest=${sf_rest#*"$sf_value"}
    done
    sf_masked=$sf_masked$sf_rest
  done
}

# Whether "$@" has a value or a name, or starts what may read a script that has. $sf_words of them are the command.
needs_secrets() {
  mask "$*"
  [ "$sf_masked" = "$*" ] || return 0
  [ -n "$sf_runs" ] || return
  [ -z "${SUREFOOT_PASSED-}" ] || for sf_word; do
    case /$sf_word in */sh | */[akz]sh | */[bd]ash | */su | */runuser | */flock) return 0 ;; esac
  done
  for sf_name in $SUREFOOT_SECRETS; do
    case "$* " in *[\$\{\ \'\"]"$sf_name"[!A-Za-z0-9_]* | *--preserve-env=*) return 0 ;; esac
  done
  [ -n "$sf_keeps" ] && [ -z "$sf_stdin" ] && may_run_sh && return  # sudo logs none then, but one inside it would.
  shift $(($# - sf_words))
  case /${1:-sh} in */sh | */bash | */dash | */zsh | */su | */python* | */perl) [ $# -le 2 ] ;; *) false ;; esac
}

# Leaves the script where the command's user finds it, and sets $sf_call to the arguments that run it.
stash_command() {
  sf_options= sf_plain= sf_exports= sf_command= sf_shown= sf_left=$#
  for sf_word; do
    if [ $((sf_left -= 1)) -lt "$sf_words" ]; then
      mask "$sf_word"
      sf_command=$sf_command$(quote "$sf_word") sf_shown=$sf_shown$(quote "$sf_masked")
      continue
    fi
    case $sf_word in
      --preserve-env=*) sf_kept=$(printf %s "${sf_word#*=}" | tr -c 'A-Za-z0-9_' ' ') ;;
      [A-Za-z_]*=*) sf_exports=$sf_exports$(quote "$sf_word") ;;
      -b | --background) sf_options="$sf_options-b " ;;
      *) sf_options=$sf_options$(quote "$sf_word") sf_plain=$sf_plain$(quote "$sf_word") ;;
    esac
  done
  for sf_name in SUREFOOT_SECRETS SUREFOOT_PASSED $SUREFOOT_SECRETS ${SUREFOOT_PASSED-} ${sf_kept-}; do
    eval "[ -z \"\${$sf_name+set}\" ] || sf_exports=\$(quote \"$sf_name=\$$sf_name\")\$sf_exports"
  done
  sf_file=/dev/shm
  [ -d $sf_file ] || sf_file=/tmp
  sf_file=$sf_file/surefoot.$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
  # If the command is killed before it runs, a process outside its family removes the file.
  sf_sweep="sh -c 'sleep 10; rm -f $sf_file'"
  sf_keep="{ setsid -f $sf_sweep || { $sf_sweep & }; } </dev/null >/dev/null 2>&1; umask 077; set -C; cat >$sf_file"
  sf_if_script='sf_word=$(command -v -- "$sf_word" || printf %s "$sf_word")
    [ -f "$sf_word" ] && [ -s "$sf_word" ] && head -c 1000000 <"$sf_word" | grep -qI sudo && wrap && break'
  {
    # A sudo inside it, or in a script that it names, must come this way too. Only its user may be able to read that.
    printf 'sf_first=%s; wrap() { PATH=$sf_first:$PATH; }\n' "$(quote "${0%/*}")"
    case $sf_command in
      '' | *sudo* | *"sh' ") echo wrap ;;
      *) printf 'for sf_word in %s; do %s; done 2>/dev/null\n' "$sf_command" "$sf_if_script" ;;
    esac
    printf 'rm -f %s; export %s\nexec %s\n' "$sf_file" "$sf_exports" "${sf_command:-\$SHELL}"
  } | eval '"$sf_real" $sf_ask' "$sf_plain" 'sh -c "$sf_keep"' >/dev/null || return
  sf_call="$sf_options sh $sf_file $sf_shown"
}
