# Looking at images and at the host as it is now, and putting files back. It builds on images.sh.

# Waits for an undo that a lost client left running.
take_turn() { [ ! -d "${1%/*}" ] || { exec 7<"${1%/*}" && flock 7; }; }

show_image() {
  cd "$1" && [ -e sealed ] || return 0
  for each in sealed login gone come sums stamps roots.* sizes.* names.* *.before *.after; do
    [ ! -e "$each" ] || { cat "$each"; say file "$2" "$each"; }
  done
  [ ! -e roots.0 ] || { stat --printf %.9Y roots.0; say file "$2" began; }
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
  unread | xargs -0r stat --printf '%n//%.9W\0'; say births
  { open_for_writing; hashed; unread; } | sort -z | uniq -zd; say open
}

# $1 is the image, and $2 the name of the folders in which its entries are made ready.
begin_restoring() {
  clear_drafts() { :; }
  trap '' HUP PIPE
  trap clear_drafts EXIT
  failure=write_failed files=$1/files writing=$1/writing drafts=$1/drafts draft=$2
  take_turn "$1"
  [ ! -s "$drafts" ] || xargs -0r rm -rf -- <"$drafts"
}

# Their folders are noted in the image, so that the next undo clears away those of one that was killed.
make_drafts() {
  nul "$@" >"$drafts"
  attempt mkdir -m 700 -- "$@"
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

# The drafts have shown that there is room, and now give it up. A write that is cut short all the same is noted.
write_in_place() {
  [ $# != 0 ] || return 0
  nul "$@" >>"$writing" || fail disk_full
  for path; do rm -f "${path%/*}/$draft/${path##*/}"; done
  for path; do
    [ -w "$path" ] || attempt sh -c ': >>"$1"' sh "$path"
    # Only root's copies have the file's owner and group.
    if [ "$sf_uid" = 0 ]; then kept='-a --no-preserve=links'; elif [ -O "$path" ]; then kept=--preserve=mode,timestamps; else kept=; fi
    cp $kept "$files$path" "$path" || fail half_restored
  done
  rm -f "$writing"
}

# Prints the files that hold only the start of their copy in the image $1, since a write in place was cut short.
list_torn() {
  [ ! -e "$1/writing" ] || xargs -0r sh -c 'for p; do
    size=$(wc -c <"$p") && [ "$size" -lt "$(wc -c <"$0$p")" ] && cmp -s -n "$size" "$p" "$0$p" && printf "%s\0" "$p"
  done; :' "$1/files" <"$1/writing"
}

# Each argument is a file's inode, its number of names and its path, as they were when it was written through them all.
# Only if it is still that file, and has gained no name, is it written in place. Otherwise it is replaced.
write_linked() {
  for each; do
    shift
    path=/${each#*/} links=${each#* }
    [ -z "$(find "$path" -maxdepth 0 -type f -inum "${each%% *}" -links +1 ! -links "+${links%% *}" -printf x)" ] ||
      set -- "$@" "$path"
  done
  write_in_place "$@"
}

# What is left over is a mount point, or else shows why it failed.
move_in() {
  folder=$1
  shift
  cd "$folder/$draft" || fail write_failed "$folder"
  mv -f -t "$folder/" -- "$@" && return
  for name; do
    if [ ! -e "$name" ] && [ ! -L "$name" ]; then :
    elif [ -f "$name" ] && [ ! -L "$name" ] && mountpoint -q "$folder/$name"; then write_in_place "$folder/$name"
    else attempt mv -fT -- "$name" "$folder/$name"
    fi
  done
}
