# The files and the account that a login depends on: noting them, and putting back what one change did.
# Each function works in the folder of one change. A listing's line is: path, type, mode and owner, content.

tab=$(printf '\t')

# sshd may be told to look for keys anywhere.
key_files() {
  [ "$uid" = 0 ] && sshd -T | sed -n -E 's/^(authorized(keys|principals)file|trustedusercakeys|revokedkeys) //p' |
    tr ' ' '\n' | sed -e '/^none$/d' -e "s|%u|$login|g" -e "s|%U|$login_id|g" -e "s|%h|$home|" -e "s|^[^/]|$home/&|"
}

# For a login other than root, only its home counts: it could put nothing else back.
watched() {
  for place in $sf_files $(cat keys); do
    case $place in
      '~'*) for path in "$home"${place#?}; do echo "$path"; done ;;
      *) [ "$uid" != 0 ] || echo "$place" ;;
    esac
  done
}

# Runs $1 on all that is watched.
on_watched() {
  IFS=$newline
  set -f -- "$1" $(unset IFS; watched; cut -f 1 links)
  set +f
  unset IFS
  "$@"
}

list_files() { on_watched describe_files; }

describe_files() {
  format="%n$tab%A$tab%a %u:%g"
  {
    find "$@" -type f -exec cksum {} + | sed "s/^\([0-9]*\) \([0-9]*\) /sum$tab\1-\2$tab/"
    find "$@" ! -type l -exec stat -c "$format" {} +
    find "$@" -type l -exec stat -c "$format$tab%N" {} +
    # Of these, only the mode and the owner count.
    stat -L -c "$format" "$home" "$home/.ssh"
    [ "$uid" != 0 ] || stat -L -c "$format" / /etc /etc/ssh /etc/security "${home%/*}/." "$(command -v sudo)"
  } | awk -F "$tab" -v OFS="$tab" '
    $1 == "sum" { sum[$3] = $2; next }
    /^\// && !seen[$1]++ { print $1, substr($2, 1, 1), $3, "=" sum[$1] $4 }'
}

# Copies the files of the listing $1 into the folder $2.
image_files() {
  cp_list=$(awk -F "$tab" '$2 == "-" || $2 == "l" { print substr($1, 2) }' "$1")
  mkdir -p "$2" || return
  [ -z "$cp_list" ] || put "$cp_list" | tr '\n' '\0' | xargs -0 sh -c 'cd / && exec cp -a --parents "$@" "$0"' "$PWD/$2"
}

# The lines of $1 whose path is not the same in $2.
differing() { awk -F "$tab" 'FILENAME == ARGV[1] { other[$0]; next } !($0 in other)' "$2" "$1"; }

is_named() {
  while IFS= read -r place; do
    case $place in '~'*) place=$home${place#?} ;; esac
    case $1 in $place | $place/*) return 0 ;; esac
  done <named
  return 1
}

# Lists what the change did in `changed`, and drops the other images. What a package brought is not the plan's.
note_changed_files() {
  { differing files.before files.after; differing files.after files.before; } | cut -f 1 | sort -ru |
    while IFS= read -r path; do
      if [ -e only_named ]; then is_named "$path" || continue; fi
      echo "$path"
    done >changed
  (cd images && find . ! -type d | cut -c 2- | grep -vxF -f ../changed | sed 's/^/./' | tr '\n' '\0' | xargs -0 rm -f)
  awk -F "$tab" 'FILENAME == ARGV[1] { changed[$0]; next } $1 in changed' changed files.after >files.changed
  image_files files.changed after || rm -rf after
}

entry() { awk -F "$tab" 'BEGIN { path = ARGV[1]; ARGV[1] = "" } $1 == path { print $2 FS $3 FS $4 }' "$1" "$2"; }

# Makes the path $1 match the entry $2, with its content from the folder $3.
put_back() {
  image=$PWD/$3$1
  IFS=$tab
  set -f -- "$1" $2
  set +f
  unset IFS
  case ${2-} in
    '') if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1"; else rm -f "$1"; fi; return ;;
    d) mkdir -p "$1" ;;
    *)
      if [ -e "$image" ] || [ -L "$image" ]; then
        case $1 in /etc/sudoers | /etc/sudoers.d/*) visudo -cqf "$image" || return ;; esac
        # sudo and sshd pass over a name with this ending. On a full disk only the file's own blocks are left.
        mkdir -p "${1%/*}" && cp -a "$image" "$1.$$~" && mv -fT "$1.$$~" "$1" ||
          { rm -f "$1.$$~"; [ "$2" = - ] && [ ! -L "$1" ] && cat "$image" >"$1"; } || return
      fi
      ;;
  esac
  [ "$2" != l ] || return 0
  chown "${3#* }" "$1" && chmod "0${3% *}" "$1" || return
  ! has restorecon || restorecon "$1" || :
}

# Deepest first, so that a folder is empty by its turn, and sudoers is checked with its parts mended.
restore_files() {
  [ -s changed ] || return 0
  list_files >files.now
  while IFS= read -r path; do
    was=$(entry "$path" files.before) made=$(entry "$path" files.after) now=$(entry "$path" files.now)
    if [ "$now" = "$was" ]; then
      :
    elif [ "$now" != "$made" ]; then
      restore_lines "$path" "$was" "$made" "$now" </dev/null || report left "$path"
    elif put_back "$path" "$was" images </dev/null; then
      report restored "$(with_leader "$path")"
    else
      report left "$path"
    fi
  done <changed
}

# A firewall that the change installed and turned on would come back with the next boot.
restore_new_ufw() {
  ! grep -q '^/etc/ufw/ufw.conf' files.before && grep -q '^/etc/ufw/ufw.conf' files.after &&
    sed -i 's/^ENABLED=yes/ENABLED=no/' /etc/ufw/ufw.conf
}

list_account() {
  [ "$uid" = 0 ] || return 0
  awk -F : -v login="$login" '
    FILENAME ~ /passwd/ && $1 == login { print "user", $3; print "gid", $4; print "home", $6; print "shell", $7 }
    FILENAME ~ /shadow/ && $1 == login {
      print "password", $2; print "lastday", $3; print "maxdays", $5; print "inactive", $7; print "expiredate", $8
    }
    FILENAME ~ /group/ && index("," $4 ",", "," login ",") { print "group", $1, $3 }' /etc/passwd /etc/shadow /etc/group
}

# The lines of $1 that the change took away or brought, $2 being the other side, and that are still so.
still_gone() { differing "$1.before" "$1.after" >"$1.diff"; differing "$1.diff" "$1.now"; }
still_there() { differing "$1.after" "$1.before" | grep -xF -f "$1.now"; }

restore_account() {
  cmp -s account.before account.after && return
  list_account >account.now
  outcome=restored
  while read -r field value number; do
    case $field in
      '') ;;
      user) useradd -M -N -u "$value" "$login" ;;
      group) groupadd -f -g "$number" "$value" && gpasswd -a "$login" "$value" ;;
      password) put "$login:$value$newline" | chpasswd -e ;;
      gid | home | shell) usermod "--$field" "$value" "$login" ;;
      *) chage "--$field" "${value:--1}" "$login" ;;
    esac || outcome=left
  done <<END
$(still_gone account)
END
  still_there account | while read -r field value _; do [ "$field" != group ] || gpasswd -d "$login" "$value"; done
  report "$outcome" "account:$login"
}
