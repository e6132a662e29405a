# What checks call, besides stages.sh. Its parts run in many subshells, so they send notes on descriptor 9:
#   failed AT CODE    a line that must pass did not
#   unsure AT WHY     a program gave no answer, so the check may fail but not hold
#   doubt AT WHY      something could not be looked at, so the check can do neither
#   forget FROM TO    a fallback or a later try has answered for that stretch of the text
#   closed FROM TO    the programs in that stretch only met a closed pipe
# AT, FROM and TO are offsets into the check's text. Functions that stand between its lines pass `$?` on.

# A new shell's IFS is a space, a tab and a newline.
sf_newline=${IFS#??}

sf_note() {
  set -- "$1" "$2" "${3%%"$sf_newline"*}"
  if [ -n "$sf_in_place" ]; then sf_take_note "$@"; else printf '%s %s %.2000s\n' "$@" >&9; fi
}

sf_tell() {
  set -- $? "$@"
  sf_note "$2" "$3" "$4"
  return "$1"
}

sf_if_failed() {
  case $? in 0) return ;; 141) return 141 ;; *) sf_tell "$1" "$2" "${3:-$?}" ;; esac
}

sf_if_passed() { sf_return $? && sf_note "$@"; }

sf_meets_denial() { case $(export LC_ALL=C; "$@" 2>&1 >/dev/null)$sf_newline in *"Permission denied$sf_newline"*) ;; *) return 1 ;; esac; }

sf_is_denied() { sf_meets_denial exec ls -dL -- "$@"; }

# After $1 comes an `ls` behind sudo, as the user who is to look for those paths.
sf_look_as() {
  sf_seen=$? sf_at=$1
  shift
  ! sf_meets_denial "$@" || sf_note doubt "$sf_at" "$*: Permission denied"
  return "$sf_seen"
}

# Doubts each path that cannot be reached, or with $2 as -r, read. `test -e` alone takes a denial for absence.
sf_look() {
  sf_seen=$? sf_at=$1 sf_need=$2 sf_any=
  shift 2
  for sf_path in "$@"; do
    if [ -e "$sf_path" ]; then
      test "$sf_need" "$sf_path" && continue
    else
      [ -n "$sf_any" ] || if sf_is_denied "$@"; then sf_any=yes; else sf_any=no; fi
      [ $sf_any = yes ] && sf_is_denied "$sf_path" || continue
    fi
    sf_note doubt "$sf_at" "$sf_path: Permission denied"
  done
  return "$sf_seen"
}

# Runs a program, and sees its errors whatever the check does with them. $2 lists what is known about it.
sf_run() {
  sf_at=$1 sf_traits=$2 sf_errors= sf_code=126
  shift 2
  case $sf_traits in *,unnamed,*) case $(LC_ALL=C; type "${1-:}" 2>&1) in *' builtin' | *' function'*) "$@"; return ;; esac ;; esac
  { sf_errors=$(exec 2>&1 >&7 7>&- 8>&- 9>&-; "$@") && sf_code=0 || sf_code=$?; } 7>&1
  case $sf_code$sf_traits in 127*,lookup,*) sf_code=1 ;; esac
  sf_weigh "$@" || :
  [ -z "$sf_errors" ] || printf '%s\n' "$sf_errors" >&2 || :
  return "$sf_code"
}

sf_weigh() {
  sf_why="${1-}: exit code $sf_code${sf_errors:+: $sf_errors}"
  if sf_was_kept_out; then
    sf_note doubt "$sf_at" "$sf_why"
  elif [ "$sf_code" != 0 ] && [ "$sf_code" != 141 ]; then
    case $sf_errors in
      *'nrecognized option'* | *'nvalid option'* | *'nknown option'* | *'llegal option'*) sf_traits=,answers, ;;
    esac
    case $sf_traits in
      *",$sf_code,"*) ;;
      *,answers,*) sf_found_no_file "$@" || { sf_note unsure "$sf_at" "$sf_why"; return; } ;;
      *) sf_found_no_file "$@"; return ;;
    esac
    echo "no $sf_code" >&8
  fi
}

sf_was_kept_out() {
  # 134 to 139 are for a program that crashed or was killed.
  case $sf_code$sf_traits in 12[567],* | 13[4-9],* | 124*,timeout,* | 143*,timeout,*) return 0 ;; esac
  case $sf_errors in *'not seeing messages from'*) return 0 ;; esac
  case $sf_code$sf_traits in 0*,hides,*) ;; 0*) return 1 ;; esac
  sf_rest=$sf_newline$sf_errors$sf_newline
  while :; do
    case $sf_rest in
      # These are only warnings.
      ?'sudo: unable to resolve'* | ?'sudo: setrlimit'* | ?'sudo: unable to send audit'* | ?'sudo: 无法解析'*) sf_rest=$sf_newline${sf_rest#?*"$sf_newline"} ;;
      *"$sf_newline"sudo:* | *"$sf_newline"sudo-rs:* | *"$sf_newline"doas:* | *sudoers\ * | *'not allowed to '* | *'may not run sudo'*) return 0 ;;
      *'ermission denied'* | *'peration not permitted'* | *'ccess denied'* | *'uthentication required'* | *'nsufficient p'*) return 0 ;;
      *' be root'* | *' be privileged'* | *' as root'* | *' root priv'* | *'requires root'* | *superuser* | *权限不够* | *不允许的操作* | *无权*) return 0 ;;
      *'command not found'* | *'connect to bus'* | *'booted with systemd'* | *'connect to the Docker daemon'*) return 0 ;;
      *) return 1 ;;
    esac
  done
}

# A file that is not there holds nothing, which is an answer. `grep -s` does not say what its trouble was.
sf_found_no_file() {
  case $sf_traits in *,files,*) ;; *) return 1 ;; esac
  case $sf_traits in *,sudo,*) ;; *) shift; sf_look "$sf_at" -r "$@" || : ;; esac
  for sf_path in "$@"; do
    [ -n "$sf_errors" ] || [ ! -d "$sf_path" ] || return 1
  done
  case $sf_errors in *'No such file'* | *没有那个文件*) ;; '') [ ! -e "${sf_path-}" ] ;; *) return 1 ;; esac
}

# Follows sf_stage. $3 is the note for a writer that broke, and $4 says whether grep has the last word.
sf_wrote() {
  set -- "$@" $?
  case $5:$sf_said in
    0:closed) sf_note closed "$1" "$2" ;;
    0:*) ;;
    *"no $5${sf_newline}status"*) [ "$4" != grep ] || return 0; [ "$3" != failed ] || sf_note failed "$1" "$5" ;;
    *) [ "$3" = failed ] && sf_note failed "$1" "$5" || sf_note unsure "$1" "exit code $5 before a pipe" ;;
  esac
  return "$5"
}

sf_take_note() {
  case $1 in
    forget | closed)
      sf_old=$sf_notes sf_notes=
      for sf_key in $sf_old; do
        case $1$sf_key in forget* | closedunsure*) [ "${sf_key#*_}" -ge "$2" ] && [ "${sf_key#*_}" -lt "$3" ] && continue ;; esac
        sf_notes="$sf_notes $sf_key"
      done ;;
    failed | unsure | doubt)
      case $2 in *[!0-9]*) return ;; esac
      case "$sf_notes " in *" ${1}_$2 "*) return ;; esac
      sf_notes="$sf_notes ${1}_$2"
      eval "sf_${1}_$2=\$3" ;;
  esac
}

sf_read_notes() {
  sf_notes= sf_code=125
  while read -r sf_kind sf_at sf_rest; do
    [ "$sf_kind" != end ] || { sf_code=$sf_at; break; }
    sf_take_note "$sf_kind" "$sf_at" "$sf_rest"
  done
  sf_conclude
}

sf_conclude() {
  for sf_kind in doubt failed unsure; do
    for sf_key in $sf_notes; do
      [ "${sf_key%_*}" = $sf_kind ] || continue
      eval "sf_why=\$sf_$sf_key"
      [ $sf_kind = doubt ] || [ "$sf_code" = 0 ] || return "$sf_code"
      [ $sf_kind != failed ] || return "$sf_why"
      printf 'cannot tell: %.2000s\n' "$sf_why" >&2
      return 125
    done
  done
  return "$sf_code"
}

# Runs sf_body as a check.
sf_check() {
  sf_carry_on
  sf_was=0 sf_in_place=
  { { sf_apart "$@" 9>&1 >&7 7>&- 8>/dev/null; echo "end $sf_code"; } | sf_read_notes; } 7>&1
}

# The same without three subshells, for a body that has none itself and cannot change or end this shell.
sf_check_in_place() {
  case $- in *e*) sf_check "$@"; return ;; esac
  sf_notes= sf_in_place=1
  sf_body "$@" 8>/dev/null
  sf_code=$?
  sf_conclude
}
