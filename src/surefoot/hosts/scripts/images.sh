# Before-images. They need GNU find, cp, sort and sed, and flock. Every list is separated by NUL.
#
# An image is the folder $sf_image. Each of `gone` and `come` lists the entries that differ, as they were before and
# after the command. `files/` has the content of those that were there before. Beside them are the parts' listings.

export LC_ALL=C
most_bytes=67108864 spare_bytes=268435456 hashed_size=-8193k room=
store=/var/tmp/surefoot-${sf_uid:=$(id -u)}
whole='%p//%l %y %m %U %G %s %T@ %C@,%n,%i\0' bare='%p// %y %m %U %G - - -\0'

can_image() { [ -d /proc/self ] && has flock && find / -maxdepth 0 -printf '' && case $(cp --version) in *GNU*) ;; *) false ;; esac; }

nul() { [ $# = 0 ] || printf '%s\0' "$@"; }

# Runs the command $1 with the paths of the input as "$@", and $2 as "$0". One that is missing is no error.
with_all() {
  xargs -0r -n 256 sh -c 'for p; do shift; if [ -e "$p" ] || [ -L "$p" ]; then set -- "$@" "$p"; fi; done
    [ $# = 0 ] || exec '"$1" "${2:-sh}"
}

find_all() {
  sf_find=
  for sf_word; do sf_find="$sf_find '$sf_word'"; done
  with_all 'find "$@"'"$sf_find"
}

# $1 is what to print of each entry, and the rest are tests that come first.
list_all() {
  sf_format=$1
  shift
  find_all $limits -path '/var/tmp/surefoot-*' -prune -o -path /etc/.git -prune -o -type s -o "$@" -printf "$sf_format"
}

# Prints where $1 really is, or else the first folder above it that is missing. It starts no process.
# It sets $is_there if that exists.
place() {
  case $1 in /*) path=$1 ;; *) path=$sf_base/$1 ;; esac
  case $path in */ | */. | */..) if cd -P "$path"; then nul "$PWD"; is_there=1 is_folder=1; return; fi ;; esac
  while [ "$path" != "${path%/}" ] || [ "$path" != "${path%/.}" ]; do path=${path%/.}; path=${path%/}; done
  while [ -n "$path" ] && ! cd -P "${path%/*}/"; do path=${path%/*}; done
  path=${PWD%/}/${path##*/}
  if [ -e "$path" ] || [ -L "$path" ]; then
    [ "$touch" != new ] || return 0
    is_there=1
  fi
  nul "$path"
  [ ! -d "$path" ] || is_folder=1
  case $touch in write | own* | shred | source) [ ! -L "$path" ] || place "$(realpath -m "$path")" ;; esac
}

place_all() { for each; do place "$each"; done; }

# What a program has put into a folder: each name after a letter, which is `l` for a symlink and `t` for a source's own.
names_it_copies() {
  for each; do each=${each%/}; nul "t${each##*/}"; done
  find -H "$@" -printf '%y/%P\0'
}

names_it_untars() { listed=$(timeout 10 tar --quoting-style=literal -tf "$1") && as_names; }

names_it_unzips() { listed=$(timeout 10 unzip -Z1 "$1") && as_names; }

as_names() { put "$listed$newline" | sed 's,^,f/,' | tr '\n' '\0'; }

# Places the target $1, and what its program will write through the symlinks that are in it.
place_with_links() {
  is_folder=
  "named_$1"
  [ -n "$is_folder" ] || return 0
  links=$("named_$1" | find_all -mindepth 1 -type l -printf '%H//%P\n')
  [ -n "$links" ] || return 0
  behind=$({ put "$links$newline$newline"; ("names_$1") | tr '\0' '\n'; } | awk -F // '
    !named { if ($0 == "") named = 1; else { roots[$1]; link[$1, $2] } next }
    sub(/^f\/(\.\/)*/, "") && !/\/$/ {
      for (root in roots) for (at = $0; at != ""; sub(/\/?[^\/]*$/, "", at)) if ((root, at) in link) { print root "/" $0; break }
    }')
  [ -z "$behind" ] || put "$behind$newline" | while IFS= read -r each; do place "$each"; done
}

# $1 is the destination of cp, mv or ln, and the rest are the sources.
place_into() {
  case $1 in /*) into=$1 ;; *) into=$sf_base/$1 ;; esac
  shift
  if [ ! -d "$into" ] || { [ "$touch" = relink ] && [ -L "$into" ]; }; then place "$into"; return; fi
  for each; do
    while [ "$each" != "${each%/}" ]; do each=${each%/}; done
    place "$into/${each##*/}"
  done
}

open_for_writing() { find /proc/[0-9]*/fd -maxdepth 1 -type l -perm -200 -printf '%l\0' | sort -zu; }

# Sets $groups to all of this process's. It starts no process.
read_groups() {
  groups=
  while read -r key numbers; do
    case $key in Gid:) groups=${numbers##*[!0-9]} ;; Groups:) groups="$groups $numbers"; break ;; esac
  done </proc/self/status
}

free_room() { echo $(($(stat -f -c '%a * %S' /var/tmp) + 0)); }

# Sets $gap to why the paths that the function $1 prints cannot be imaged, and $bytes to their size.
measure() {
  gap= format='%y %s %M %n %U %G\n'
  case $touch in own* | links) format='- 0 %M - %U %G\n' closed= ;; *) closed='-type f ! -readable -printf x\n -o' ;; esac
  set -- "$1" $({ ("$1") | list_all "$format" $closed || echo x; } | awk -v most=$most_bytes -v user="$sf_uid" -v groups=" $groups " '
    $1 == "x" { failed = 1; next } $1 == "f" { files = 1; total += $2; if ($4 > 1) linked = 1 }
    $5 != user || !index(groups, " " $6 " ") { if (foreign < 2) foreign = $3 ~ /[sS]/ ? 2 : 1 }
    $3 ~ /^-.*[xst]/ { programs = 1 } { total += 512 } total > most { exit }
    END { printf "%.0f %d %d %d %d %d", total, files, failed, linked, programs, foreign }')
  bytes=$2 has_linked=$5 has_programs=$6 has_foreign=$7
  if [ "$bytes" -gt $most_bytes ]; then gap=too_large
  elif [ "$4" = 1 ]; then gap=unreadable
  elif [ "$3" = 0 ]; then :
  elif [ $((bytes * 2 + spare_bytes)) -gt "${room:=$(free_room)}" ]; then gap=no_room
  elif [ "$touch" != etc ] &&
    [ -n "$({ open_for_writing; ("$1") | find_all -type f -print0 | sort -zu; } | sort -z | uniq -zd | head -c 1)" ]
  then gap=in_use
  fi
  [ -z "$room" ] || room=$((room - bytes))
}

# Says so if programs in the target $1, just measured, may lose capabilities for good. Only root can give them.
doubt_capabilities() {
  case $has_programs:$touch:$sf_chowns in 1:own*:1) ;; *:own* | *:etc:* | 0:*) return ;; *) [ "$sf_uid" != 0 ] || return 0 ;; esac
  if ! has getcap; then
    case $touch in own*) echo "gap no_getcap $1" ;; *) echo "gap capabilities $1" ;; esac
  elif [ "$sf_uid" != 0 ] && [ -n "$("paths_$1" | find_all $limits -type f -perm /111 -exec getcap {} +)" ]; then
    echo "gap capabilities $1"
  fi
}

# The same for owners and groups that the login cannot give. With 2, even a new mode may take a set-id bit for good.
doubt_owners() {
  case $sf_uid:$has_foreign:$touch:$sf_chowns in 0:* | *:0:*:* | *:1:own*:0) ;; *) echo "gap owner $1" ;; esac
}

# The same for links that a program may follow out of the target, where the names that it writes are not known.
doubt_links() {
  has "followed_$1" || return 0
  ("paths_$1") | xargs -0r sh -c 'for root; do
    find "$root" -mindepth 1 -type l $0 -exec realpath -m {} + |
      while IFS= read -r to; do case $to/ in "$root"/*) ;; *) exit 1 ;; esac; done || exit
  done' "$("followed_$1")" || echo "gap leads_out $1"
}

# Whether the command reaches the target $1, or the `parts`, through a sudo that this script did not get.
is_raised() { [ "$sf_uid" != 0 ] && case $sf_raised in *" $1 "*) ;; *) false ;; esac; }

# Says how far the login could put such a target back, and fails if not at all.
doubt_rights() {
  is_raised "$1" || return 0
  if ("paths_$1") | xargs -0r sh -c 'for p; do [ -w "${p%/*}/" ] || { [ ! -L "$p" ] && [ -w "$p" ]; } || exit; done' sh
  then echo "gap may_need_shell $1"
  else echo "gap no_shell $1"; false
  fi
}

# `detours` calls it with a target's number, and with what would lead that elsewhere if it is a link.
detour() {
  number=$1
  shift
  for each; do [ ! -L "$each" ] || echo "gap behind_link $number"; done
}

# Only root can change much of /etc, or read all of it.
enter_target() {
  touch=$1 limits= crossing=
  case $touch in own) limits='-maxdepth 0' ;; etc) limits=-xdev crossing=-x; [ "$sf_uid" = 0 ] ;; esac
}

list_target() {
  case $touch in
    own*) list_all "$bare" ;;
    # A folder's size and times only repeat what its entries show.
    links) list_all "$whole" -type d -printf "$bare" -o -type l ;;
    *) list_all "$whole" -type d -printf "$bare" -o ;;
  esac
}

# Says what an image would lack, and changes nothing. `targets` calls `target` with a number and a touch for each.
survey() {
  can_image || { echo gap no_tools; return; }
  read_groups
  detours
  ! is_raised parts || echo gap no_shell
  target() {
    enter_target "$2" && [ "$touch" != etc ] && [ "$touch" != source ] || return 0
    doubt_rights "$1"
    measure "paths_$1"
    [ -z "$gap" ] || { echo "gap $gap $1"; return; }
    [ "$has_linked" = 0 ] || echo "gap linked $1"
    doubt_capabilities "$1"
    doubt_owners "$1"
    doubt_links "$1"
    [ "$sf_uid" = 0 ] || case $touch in own* | links) ;; *)
      [ -z "$("paths_$1" | find_all -path /etc/\* -prune -o -type f -print -quit)" ] || echo "gap unseen $1"
    esac
  }
  targets
}

# Names a file that the command would overwrite or remove, and that was written in the last $1 seconds.
written_lately() {
  sf_since="$1 seconds ago"
  target() {
    enter_target "$2" && case $touch in write | relink | remove)
      ("paths_$1") | sed -z 'p; s/$/-wal/' | find_all -type f -newermt "$sf_since" -printf 'path %p\n' -quit
    esac
  }
  targets
}

make_store() {
  { [ -e "$store" ] || mkdir -m 700 "$store"; } && [ -d "$store" ] && [ ! -L "$store" ] && [ -O "$store" ] || return
  [ -d "$store/images/${sf_name%/*}" ] || find "$store/images" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
  umask 077
  mkdir -p "$store/images/$sf_name/files"
}

copy_in() { cd / && with_all "cp -af $crossing"' --parents --reflink=auto -t "$0" "$@"' "$sf_image/files"; }

# Of the paths in the input, prints each with its digest and its capabilities.
describe_programs() {
  xargs -0r sh -c 'for p; do
    [ -f "$p" ] && sum=$(sha256sum <"$p") || continue
    said=$(getcap "$p")
    printf "%s//%s %s\0" "$p" "${sum%% *}" "${said#"$p" }"
  done' sh
}

# chown takes capabilities away. Few programs have any, so they are asked a hundred at a time.
note_capabilities() {
  [ "$sf_chowns$has_programs" = 11 ] && has getcap || return 0
  found=$sf_image/capabilities.before
  sed -zn 's,// f [0-7]*[1357][0-7]* .*,,p' "$1" | xargs -0r -n 100 sh -c '[ -z "$(getcap "$@")" ] ||
    for p; do [ -z "$(getcap "$p")" ] || printf "%s\0" "$p"; done' sh | describe_programs >>"$found"
  [ -s "$found" ] || rm -f "$found"
}

# Lists and copies the target $1, or sets $gap.
image_target() {
  measure "paths_$1"
  [ -n "$gap" ] || list_target <"$roots" >"$sf_image/listed.$1" || gap=unreadable
  case $gap:$touch in ?*:*) ;; :own*) note_capabilities "$sf_image/listed.$1" ;; *) copy_in <"$roots" || gap=unreadable ;; esac
  [ -n "$gap" ] || { doubt_capabilities "$1"; doubt_owners "$1"; doubt_links "$1"; } >>"$sf_image/gaps"
}

take_image() {
  sf_image=$store/images/$sf_name
  # An earlier image of the session shows that the tools are there.
  [ -d "${sf_image%/*}" ] || can_image || { echo gap no_tools; return; }
  make_store && echo begun >"$sf_image/gaps" || { rm -rf "$sf_image"; echo gap no_room; return; }
  exec 8<"$sf_image" && flock 8
  read_groups
  [ "$sf_uid" = 0 ] || echo "$sf_uid $groups" >"$sf_image/login"
  { detours; ! is_raised parts || echo gap no_shell; } >>"$sf_image/gaps"
  target() {
    enter_target "$2" || return 0
    ! is_raised "$1" || doubt_rights "$1" >>"$sf_image/gaps" || return 0
    roots=$sf_image/roots.$1 gap=
    if (is_there=; "paths_$1"; [ -n "$is_there" ]) >"$roots"; then
      if [ "$touch" = source ]; then sizes_of <"$roots" >"$sf_image/sizes.$1"; else image_target "$1"; fi
    else
      [ "$touch" = source ] || true >"$sf_image/listed.$1" || gap=unreadable
    fi
    [ -z "$gap" ] || { rm -f "$sf_image/listed.$1"; echo "gap $gap $1" >>"$sf_image/gaps"; }
    ! has "folder_$1" || ("folder_$1") >"$sf_image/folder.$1"
  }
  targets
  list_parts before && [ -s "$sf_image/gaps" ] || { rm -rf "$sf_image"; echo gap no_room; }
}

# $1 is the moment. `parts` calls `part` for each listing, with its name, the moment and what prints it.
# It sets $sf_useless to those that could not be read, or whose stamp shows that they are as before.
list_parts() {
  sf_useless=
  part() {
    sf_part=$sf_image/$1 sf_moment=$2
    if has "stamp_of_$1" && sf_stamp=$("stamp_of_$1") && [ -n "$sf_stamp" ]; then
      [ "$2" = after ] || put "$sf_stamp$newline" >"$sf_part.stamp"
      if [ "$2" = after ] && IFS= read -r sf_old <"$sf_part.stamp" && [ "$sf_old" = "$sf_stamp" ]; then
        sf_useless="$sf_useless $sf_part.before"
        return
      fi
    fi
    shift 2
    "$@" >"$sf_part.$sf_moment" || sf_useless="$sf_useless $sf_part.$sf_moment"
  }
  parts "$1"
  [ -z "$sf_useless" ] || rm -f $sf_useless
}

sizes_of() { find_all -type f -printf '%s %p\0'; }

sums_of() { find_all -maxdepth 0 -type f -size $hashed_size -exec sha256sum {} +; }

# Writes `gone`, `come`, `sums` and `stamps`, from the listings "$@" and `after`. `report` names the first paths.
compare() {
  true >gone && true >come && true >report && true >before || return
  for each; do [ ! -s "$each" ] || { sort -zu -o before "$@" || return; break; }; done
  [ -s before ] || [ -s after ] || return 0
  sort -zu -o after after && comm -z -3 before after >differing || return
  [ -s differing ] || return 0
  # comm puts a tab before what has come.
  sed -zn -e '1,100 { h; s,//.*,,; s/\n/?/g; s/^\t*\(.*\)/path \1\n/w report' -e 'g; }' \
    -e '/^\t/! { w gone' -e 'd; }' -e 's/^\t//w come' \
    -e '\,// f , { h; s,//.*,,w to_hash' -e 'g; }' -e 's,//.* -$,,w to_stamp' differing || return
  [ ! -s to_hash ] || sums_of <to_hash >sums
  # Where only owners and modes were listed, these will show whether it is still the same file.
  [ ! -s to_stamp ] || xargs -0r sh -c 'find "$@" -maxdepth 0 -printf "$0"' "$whole" <to_stamp >stamps
  return 0
}

# Removes the copies of what has not changed.
drop_unchanged() {
  {
    find files -type d ! -perm -700 ! -exec chmod u+rwx {} \; -o ! -path files -print0
    sed -z 's,//.*,,; s,^,files,p' gone
  } | sort -zr | uniq -zu | xargs -0r rm -df
}

# Shrinks the image to what changed. It is done once, by whoever comes first.
seal_image() {
  sf_image=$store/images/$sf_name
  [ -O "$store" ] && cd "$sf_image" && exec 8<. && flock 8 || return 0
  umask 077
  if [ ! -e sealed ]; then
    : >after
    target() {
      enter_target "$2"
      [ -e "listed.$1" ] || return 0
      # A name with a part that was not known, such as a date, is looked for where it was expected.
      [ ! -s "folder.$1" ] || ("matches_$1" "$(tr -d '\0' <"folder.$1")") >>"roots.$1"
      [ ! -s "listed.$1" ] || ! has "names_$1" || ("names_$1") >"names.$1" || true >"names.$1"
      list_target <"roots.$1" >>after || { rm "listed.$1"; echo "gap unreadable $1" >>gaps; }
    }
    targets
    list_parts after
    [ ! -e capabilities.before ] || sed -z 's,//.*,,' capabilities.before | describe_programs >capabilities.after
    compare listed.* && echo "$1" >sealed || { cd /; rm -rf "$sf_image"; echo gap no_room; return; }
    for each in files/* files/.[!.]* files/..?*; do [ ! -e "$each" ] && [ ! -L "$each" ] || { drop_unchanged; break; }; done
    set -- before after listed.* differing to_hash to_stamp *.stamp
    for each in packages accounts capabilities; do [ ! -e $each.before ] || ! cmp -s $each.before $each.after || set -- "$@" $each.*; done
    rm -f "$@"
  fi
  show_file gaps
  for each in *.before; do [ ! -e "$each" ] || cmp -s "$each" "${each%.*}.after" || echo "part ${each%.*}"; done
  echo "image $sf_image"
  show_file report
}

# A shredded file must not live on in any image.
shred_copies() {
  touch=shred
  ("$1") | xargs -0r sh -c 'for p; do for copy in "$0"/images/*/*/files"$p"; do
    [ ! -f "$copy" ] || [ -L "$copy" ] || shred -fu "$copy"; done; done' "$store"
}
