# Reading and replacing files. Each function runs in a subshell of its own, or under sudo.

# Sets $path to $1 with every symlink resolved. The file, and folders above it, may be missing.
resolve() {
  case $1 in /*) rest=$1 ;; *) rest=$PWD/$1 ;; esac
  path= hops=0
  while [ -n "$rest" ]; do
    part=${rest%%/*}
    case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
    case $part in
      '' | .) continue ;;
      ..) path=${path%/*}; continue ;;
    esac
    if [ -e "${path:-/}" ]; then
      [ -d "$path/" ] || fail not_a_folder "$path"
      [ -x "$path/" ] || fail permission_denied
    fi
    # /proc/self would name the readlink process, which is gone by the time we look.
    if [ -L "$path/$part" ] && [ "$path/$part" != /proc/self ]; then
      [ $((hops += 1)) -le 40 ] || fail symlink_loop
      link=$(readlink "$path/$part" && echo .) || fail permission_denied
      case $link in /*) path= ;; esac
      rest=${link%??}/$rest
    else
      path=$path/$part
    fi
  done
  path=${path:-/}
}

# Sets $mode, $owner, $links and $size.
inspect() {
  said=$(stat -c '%a %u:%g %h %s' "$1") || said=$(stat -f '%Mp%Lp %u:%g %l %z' "$1")
  set -- $said
  [ $# = 4 ] || fail read_failed stat
  mode=$1 owner=$2 links=$3 size=$4
}

require_readable() {
  [ -d "$path" ] && fail is_a_folder
  [ -f "$path" ] || fail not_a_regular_file
  # These look regular, but block and lose what is read from them.
  case $path in /proc/kmsg | /sys/*/trace_pipe*) fail not_a_regular_file ;; esac
  [ -r "$path" ] || fail permission_denied
  inspect "$path"
}

announce() {
  put "$path"
  say file "$@"
}

announce_missing() {
  announce
  missing=0
  while path=${path%/*}; [ ! -d "$path/" ]; do missing=$((missing + 1)); done
  say missing $missing
}

# $2 is the largest size allowed.
read_file() {
  resolve "$1"
  [ -e "$path" ] || { announce_missing; return; }
  require_readable
  [ "$size" -le "$2" ] || fail file_too_large
  announce "$mode" "$owner" "$links"
  attempt head -c $(($2 + 1)) "$path"
}

# $2 is tail's starting line, $3 the count, and `$4 -c $5` cuts the result.
read_lines() {
  resolve "$1"
  [ -e "$path" ] || fail file_missing
  require_readable
  announce "$size"
  exec 5>&1
  # A status above 128 is the SIGPIPE that head causes.
  { tail -n "$2" "$path" || [ $? -gt 128 ] || say failed read_failed >&5; } | head -n "$3" | "$4" -c "$5"
}

# Runs "$@", and turns its complaint into an error.
attempt() {
  { complaint=$(LC_ALL=C "$@" 2>&1 >&4); } 4>&1 && return
  case $complaint in
    *'No space left'* | *'uota exceeded'*) fail disk_full ;;
    *'Read-only file system'*) fail read_only_filesystem ;;
    *'Permission denied'* | *'not permitted'*) fail permission_denied ;;
    *) fail "${failure:-read_failed}" "$complaint" ;;
  esac
}

hash_input() { sha256sum || shasum -a 256 || sha256 -q || openssl dgst -sha256 -r; }

require_digest() {
  found=absent
  if [ -e "$path" ] || [ -L "$path" ]; then
    found=$(hash_input <"$path") || fail no_sha256
  fi
  [ "${found%% *}" = "$1" ] || fail file_changed
}

# $1 was judged as it is, so a symlink that has appeared in it since must not redirect the write.
prepare_change() {
  trap '' HUP PIPE
  failure=write_failed
  resolve "$1"
  case $1 in "$path" | [!/]*) ;; *) fail file_changed ;; esac
  folder=${path%/*}/ mode= owner=
  if [ -e "$path" ]; then
    require_readable
    [ "$links" = 1 ] || fail hard_linked
    [ "$2" != absent ] || fail file_changed
    # Renaming needs no right to the file itself, so ask the system for it. Nothing is appended.
    [ -w "$path" ] || attempt sh -c ': >>"$1"' sh "$path"
  else
    [ "$2" = absent ] || fail file_changed
  fi
}

# Runs the rest of "$@" if the file still has the digest $1, with no other Surefoot in between.
# The lock is in the file's folder, so only those who may write there can hold it up.
if_unchanged() (
  sf_places=.
  if cd "$folder"; then
    trap 'retract "files.$sf_mark.*"' EXIT
    take files "$sf_mark" 200
    [ $? != 1 ] || fail file_busy
  fi
  require_digest "$1"
  shift
  attempt "$@"
)

remove_file() {
  prepare_change "$1" "$2"
  if_unchanged "$2" rm -f "$path" || return
  empty=$3
  while path=${path%/*}; [ $((empty -= 1)) -ge 0 ] && rmdir "$path"; do :; done
  return 0
}

# A new file or folder inherits its parent's SELinux label, where the policy may want another.
label_new_paths() {
  has restorecon || return
  set -- "$path"
  while [ "${1%/*}/" != "$existing" ]; do set -- "${1%/*}" "$@"; done
  restorecon "$@" >/dev/null
}

# Makes $draft a file with the extended attributes and ACL of $path, as far as the host's programs can.
copy_attributes() {
  cp --attributes-only --preserve=mode,xattr "$path" "$draft" && {
    [ ! -e /sys/fs/selinux/enforce ] || chcon --reference="$path" "$draft"
    return 0
  }
  case $(cp --version) in *coreutils*) fail attributes_not_kept ;; esac
  if has getfattr; then
    getfattr --absolute-names -d -m - -e hex "$path" | while IFS== read -r name value; do
      case $name in '' | '#'*) ;; *) setfattr -n "$name" -v "$value" "$draft" || exit ;; esac
    done || fail attributes_not_kept
  fi
}

write_draft() { content | cat >"$draft"; }

before_swap() { :; }

discard_draft() {
  rm -rf "$private" ${kept:+"$kept"}
  while [ "$folder" != "$existing" ] && rmdir "$folder"; do folder=${folder%/*/}/; done
}

# Writes what `content` prints. $2 is the expected digest, $3 the new size, $4 and $5 a mode and owner.
# Of the owner, the user or the group may be empty.
replace_file() {
  prepare_change "$1" "$2"
  old_mode=$mode new_mode=${4:-$mode} new_owner=${5:-$owner} existing=$folder kept=
  while [ ! -d "$existing" ]; do existing=${existing%/*/}/; done
  # A private folder hides the draft, which still inherits the group and ACL that a new file would.
  private=$folder.surefoot-$sf_mark
  draft=$private/draft
  trap discard_draft EXIT
  trap 'exit 1' TERM
  [ "$folder" = "$existing" ] || attempt mkdir -p "$folder"
  attempt mkdir -m 700 "$private"
  # The BSD and macOS cp carries attributes only along with the content.
  if [ -n "$old_mode" ] && [ ! -d /proc/self ]; then cp -p "$path" "$draft" && chmod u+w "$draft"; fi
  attempt write_draft
  [ -z "$new_owner" ] || inspect "$draft"
  case $new_owner in *:) new_owner=$new_owner${owner#*:} ;; :*) new_owner=${owner%:*}$new_owner ;; esac
  # Changing the owner clears capabilities and set-id bits, so it comes first.
  [ "${new_owner:-$owner}" = "$owner" ] || chown "$new_owner" "$draft" || fail owner_not_kept
  [ -z "$old_mode" ] || copy_attributes
  inspect "$draft"
  [ "$size" = "$3" ] || fail write_failed "$size/$3"
  if [ -n "$new_mode" ]; then
    [ $((0$mode)) = $((0$new_mode)) ] || { chmod "$new_mode" "$draft"; inspect "$draft"; }
    [ $((0$mode)) = $((0$new_mode)) ] && [ "$owner" = "${new_owner:-$owner}" ] || fail owner_not_kept
  fi
  before_swap
  attempt sync "$draft"
  if_unchanged "$2" mv -f "$draft" "$path" || exit
  trap - EXIT
  rmdir "$private"
  [ -n "$old_mode" ] || label_new_paths
  sync "$folder"
  return 0
}
