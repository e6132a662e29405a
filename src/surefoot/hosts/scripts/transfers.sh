# Files of any size. It builds on files.sh and images.sh, and is loaded in a subshell, since it replaces some of files.sh.

# Debian's sha256sum does without the processor's help, and is five times slower.
hash_input() { openssl dgst -sha256 -r || sha256sum || shasum -a 256 || sha256 -q; }

# Sets $found to the digest of the input.
hash_to_found() { found=$(hash_input) || fail no_sha256; found=${found%% *}; }

# A before-image knows a large file by this alone.
say_stamp() { say stamp $(find "$path" -maxdepth 0 -printf '%s@%T@'); }

look_at() {
  resolve "$1"
  say login "$(id -u)"
  [ -e "$path" ] || { announce_missing; return; }
  require_readable
  hash_to_found <"$path"
  announce "$mode" "$owner" "$links" "$size" "$found"
  say_stamp
}

# $1 is a user and $2 a group, by name or number. Either may be empty.
say_ids() {
  case $1 in *[!0-9]*) user=$(id -u -- "$1") || fail no_such_owner "$1" ;; *) user=$1 ;; esac
  case $2 in
    *[!0-9]*) group=$({ getent group -- "$2" || cat /etc/group; } | name=$2 awk -F: '$1 == ENVIRON["name"] { print $3; exit }') ;;
    *) group=$2 ;;
  esac
  [ -n "$group" ] || [ -z "$2" ] || fail no_such_owner "$2"
  say ids "$user:$group"
}

# $2 is the expected digest, $3 a mode and $4 an owner.
set_rights() {
  prepare_change "$1" "$2"
  require_digest "$2"
  # On the way, the file is open to nobody to whom it was closed before and is closed after.
  attempt chmod "$(printf %o $((0${3:-$mode} & 0$mode)))" "$path"
  [ -z "$4" ] || chown "$4" "$path" || { chmod "$mode" "$path"; fail owner_not_kept; }
  attempt chmod "${3:-$mode}" "$path"
}

# Whether the disk of the folder $1 has $2 bytes free. One that does not say is taken to.
has_room() { df -Pk "$1" | awk -v bytes="$2" 'NR == 2 && $2 > 0 && $4 * 1024 < bytes { exit 1 }'; }

device_of() { df -Pk "$1" | awk 'NR == 2 { print $NF }'; }

# Reads no further than the upload, since requests follow it on the same line.
take_bytes() {
  if dd iflag=count_bytes status=none count=0 </dev/null 2>/dev/null; then
    dd bs=65536 iflag=count_bytes,fullblock status=none count="$sf_bytes"
  else
    [ "$sf_bytes" = 0 ] || head -c "$sf_bytes"
  fi
}

# sudo's input brings the password and the script, so the upload reaches root through a named pipe.
as_root_with_input() {
  is_root && { as_login "$@"; return; }
  in_private_folder make_fifo || fail no_room_for_sudo
  exec 6<&0
  take_bytes <&6 >"$sf_fifo" &
  trap 'kill $!; rm -f "$sf_fifo"' EXIT
  as_root "sf_pipe='$sf_fifo'; $1" "$2"
}

# The arguments are replace_file's. $sf_kept is where the old file stays for undo.
receive_file() {
  resolve "$1"
  existing=${path%/*}/
  while [ ! -d "$existing" ]; do existing=${existing%/*/}/; done
  has_room "$existing" "$3" || fail disk_full
  by_link=
  if [ -f "$path" ]; then
    inspect "$path"
    # A copy is safe from a program that has the old file open, but a large one takes long.
    [ "$size" -le $most_bytes ] || [ "$(device_of "$existing")" != "$(device_of /var/tmp)" ] || by_link=1
    [ -n "$by_link" ] || has_room /var/tmp $((size * 2)) || fail no_room_for_old_file
  fi
  write_draft() {
    say send
    if [ -n "${sf_pipe-}" ]; then cat "$sf_pipe" >"$draft"; else take_bytes >"$draft"; fi
  }
  before_swap() {
    [ -n "$old_mode" ] || return 0
    kept=$sf_kept
    make_store && mkdir -p "${kept%/*}" && { { [ -n "$by_link" ] && ln -f "$path" "$kept"; } ||
      { cp -f "$path" "$kept" && sync "$kept"; }; } || fail no_room_for_old_file
  }
  replace_file "$@" && say_stamp
}

# Like receive_file, from $sf_kept, which must have the digest $sf_digest.
bring_back_file() {
  [ -f "$sf_kept" ] || fail old_file_gone
  inspect "$sf_kept"
  write_draft() { cat "$sf_kept" >"$draft"; }
  before_swap() { hash_to_found <"$draft"; [ "$found" = "$sf_digest" ] || fail old_file_gone; }
  replace_file "$1" "$2" "$size" "$3" "$4"
}

version() { stat -c '%s %y' "$path" || stat -f '%z %Fm' "$path"; }

# A file that was written to meanwhile is hashed again, since both readings may have seen the same mix of old and new.
# One that only grows is cut.
send_file() {
  resolve "$1"
  [ "$1" = "$path" ] || fail file_changed
  [ -e "$path" ] || fail file_missing
  require_readable
  [ "$size" != 0 ] || [ -z "$(head -c 1 "$path")" ] || fail not_a_regular_file
  exec 6>&1
  before=$(version)
  say started
  found=$(cat "$path" >&6 & hash_input <"$path"; wait $!) || { say idle; fail read_failed; }
  inspect "$path"
  [ "$size" -le "$sf_bytes" ] && [ "$(version)" = "$before" ] || found=$(take_bytes <"$path" | hash_input)
  say idle "${found%% *}"
}

find_file() {
  resolve "$1"
  [ -e "$path" ] || fail file_missing
  require_readable
  announce "$size"
}
