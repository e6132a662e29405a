# Access settings that are kept elsewhere, as in a checkout, and reached by symlinks.

# For each such symlink at or below "$@", prints where it leads, a tab, and its name.
list_links() {
  find "$@" -type l -exec sh -c 'for link; do real=$(readlink -f "$link") && printf "%s\t%s\n" "$real" "$link"; done' sh {} + |
    grep -Ev '^/(etc|usr|lib|dev|proc|sys|run)/|^/[^/]*[[:space:]]'
}

# Prints each path of the input by the name that it has through one of the `links`, if it has one.
by_link_name() {
  awk -F '\t' 'FILENAME == "links" { name[$1] = $2; next }
    { for (real in name) if (index($0 "/", real "/") == 1) { $0 = name[real] substr($0, length(real) + 1); break } print }' links -
}
