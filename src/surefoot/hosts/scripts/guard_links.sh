# Access settings that are kept elsewhere, as in a checkout, and reached by a symlink or an include.

# Prints a pattern for each, a tab, and the access file at or below "$@" that leads there. It needs $home.
list_links() {
  [ ! -L "$home/.ssh" ] || set -- "$@" "$home/.ssh"
  {
    find "$@" -type l -exec sh -c 'for link; do
      real=$(readlink -f "$link") && printf "%s\t%s\n" "$real" "$link"
      # A symlink on the way there, such as `current`, decides as much.
      way=$(readlink "$link")
      while [ "${way#/}" != "$way" ]; do [ ! -L "$way" ] || printf "%s\t%s\n" "$way" "$link"; way=${way%/*}; done
    done' sh {} +
    grep -HiE '^[[:space:]]*[@#]?include(dir)?[[:space:]]+"?/' /etc/ssh/sshd_config /etc/ssh/sshd_config.d/* /etc/sudoers \
      /etc/sudoers.d/* /etc/nftables.conf |
      awk '{ file = $0; sub(/:.*/, "", file); gsub(/"/, ""); for (n = 2; n <= NF; n++) if ($n ~ /^\//) print $n "\t" file }'
  } | grep -Ev '^/(etc|usr|lib|dev|proc|sys|run)/|^/[^/]*[[:space:]]'
}

# Sets $leader to the access file in `links` that leads to the path $1, if one does.
find_leader() {
  while IFS=$tab read -r real leader; do
    case $1 in $real | $real/*) return ;; esac
  done <links
  leader=
}

# For what must know which service reads it.
with_leader() { find_leader "$1"; echo "$1${leader:+ ($leader)}"; }
