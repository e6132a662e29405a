# Looking at images and at the host as it is now, and putting files back. It builds on images.sh.

# Waits for an undo that a lost client left running.
take_turn() { [ ! -d "${1%/*}" ] || { exec 7<"${1%/*}" && flock 7; }; }

show_image() {
  cd "$1" && [ -e sealed ] || return 0
  for each in sealed gone come sums roots.* *.before *.after; do
    [ ! -e "$each" ] || { cat "$each"; say file "$2" "$each"; }
  done
  cd files && { find . -type f -printf '/%P\0'; say file "$2" kept; }
  find . -type f -size $hashed_size -print0 | xargs -0r sha256sum | sed 's,  \./,  /,'; say file "$2" kept_sums
}

# `hashed`, `unread`, `parents` and `folders` print lists.
observe() {
  # No status is read here, so find may meet the missing paths itself, which is much quicker than testing each.
  with_all() { xargs -0r sh -c "$1; :" sh; }
  { hashed; unread; parents; } | find_all -maxdepth 0 -printf "$whole"; say entries
  folders | find_all -mindepth 1 -maxdepth 1 -printf "$bare"; say children
  hashed | sums_of; say sums
  { open_for_writing; hashed; unread; } | sort -z | uniq -zd; say open
}

# $1 is the image, and $2 the name of the folders in which its entries are made ready.
begin_restoring() {
  clear_drafts() { :; }
  trap '' HUP PIPE
  trap clear_drafts EXIT
  failure=write_failed files=$1/files draft=$2
  take_turn "$1"
}

# chown takes a program's capabilities away, so what has the owner $1 already is spared.
own() {
  owner=$1
  shift
  find "$@" -maxdepth 0 ! \( -uid "${owner%:*}" -gid "${owner#*:}" \) -exec chown -h "$owner" {} +
}

# For this and move_in, $1 is a folder and the rest are names in it.
copy_out() {
  folder=$1
  shift
  cd "$files$folder" || fail write_failed "$folder"
  attempt cp -a -t "$folder/$draft" -- "$@"
}

# A file with several names is written where it is, so that all of them get the content.
write_linked() {
  attempt find "$@" -maxdepth 0 -type f -links +1 -exec sh -ec \
    'for path; do ready=${path%/*}/$0/${path##*/}; cp -p "$ready" "$path"; rm -f "$ready"; done' "$draft" {} +
}

# What is left over is a mount point, or else shows why it failed.
move_in() {
  folder=$1
  shift
  cd "$folder/$draft" || fail write_failed "$folder"
  mv -f -t "$folder/" -- "$@" && return
  for name; do
    if [ ! -e "$name" ] && [ ! -L "$name" ]; then :
    elif [ -f "$name" ] && [ ! -L "$name" ] && mountpoint -q "$folder/$name"; then attempt cp -p -- "$name" "$folder/$name"
    else attempt mv -fT -- "$name" "$folder/$name"
    fi
  done
}
