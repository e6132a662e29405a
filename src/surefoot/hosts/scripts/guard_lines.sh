# Taking one change's lines out of a text file that someone has edited since.

# $1 and $2 are the file before and after the change, and $3 is the file now. Prints it without the change.
# Where others have rewritten a line of the change, theirs stands, with the lines it replaced left out: it then exits 3.
without_change() {
  awk '
    # Pairs equal lines of the files x and y in order, as many as can be: to[i] is the place in y of line i in x.
    function pair(x, y, to,    first, m, n, i, j, best) {
      m = count[x]; n = count[y]
      for (first = 1; first <= m && first <= n && line[x, first] == line[y, first]; first++) to[first] = first
      while (m >= first && n >= first && line[x, m] == line[y, n]) to[m--] = n--
      if ((m - first) * (n - first) > 1000000) exit 1
      for (i = m; i >= first; i--)
        for (j = n; j >= first; j--)
          if (line[x, i] == line[y, j]) best[i, j] = best[i + 1, j + 1] + 1
          else best[i, j] = best[i + 1, j] + 0 > best[i, j + 1] + 0 ? best[i + 1, j] : best[i, j + 1]
      for (i = j = first; i <= m && j <= n;)
        if (line[x, i] == line[y, j]) to[i++] = j++
        else if (best[i + 1, j] + 0 >= best[i, j + 1] + 0) i++
        else j++
    }
    # Where others have put this very line, if they have. Each counts once.
    function theirs(text,    k) {
      for (k = 1; k <= count[3]; k++) if (!(k in known) && line[3, k] == text) { known[k]; return k }
    }
    { side = FILENAME == ARGV[1] ? 1 : FILENAME == ARGV[2] ? 2 : 3; line[side, ++count[side]] = $0 "" }
    END {
      split("", after); split("", now); split("", known)
      pair(1, 2, after); pair(2, 3, now)
      for (j in now) known[now[j]]
      after[count[1] + 1] = count[2] + 1
      at = 0; from = j = 1
      for (i = 1; i <= count[1] + 1; i++) {
        if (!(i in after)) continue
        for (rewritten = 0; j < after[i]; j++)
          if (j in now) gone[at = now[j]]
          else if (k = theirs(line[2, j])) gone[k]
          else rewritten = status = 3
        for (; from < i; from++) if (!rewritten && !theirs(line[1, from])) back[at] = back[at] line[1, from] "\n"
        if (j in now) at = now[j]
        from++; j++
      }
      for (k = 0; k <= count[3]; k++) printf "%s%s", (k && !(k in gone) ? line[3, k] "\n" : ""), back[k]
      exit status
    }' "$@"
}

is_text() { [ "$(cat "$@" | tr -cd '\0' | wc -c)" -eq 0 ]; }

# $1 is the path, and $2, $3 and $4 are its entries before, after and now. It fails unless all of the change has gone.
restore_lines() {
  case $2:$3:$4 in -*:-*:-* | :-*:-*) ;; *) return 1 ;; esac
  if [ -n "$2" ]; then original=images$1; else original=/dev/null; fi
  is_text "$original" "after$1" "$1" && mkdir -p "merged${1%/*}" && cp -a "$1" "merged$1" || return
  without_change "$original" "after$1" "$1" >"merged$1"
  whole=$?
  case $whole in 0 | 3) ;; *) return 1 ;; esac
  case $1 in /etc/nftables*) ! nft -c -f "$1" || nft -c -f "merged$1" || return ;; esac
  # The mode and the owner go back too, unless others have set them since.
  if [ -n "$2" ] && [ "${3%"$tab"*}" = "${4%"$tab"*}" ]; then wanted=$2; else wanted=$4; fi
  if [ "${wanted%"$tab"*}" != "${4%"$tab"*}" ] || ! cmp -s "$1" "merged$1"; then
    put_back "$1" "$wanted" merged && report restored "$(with_leader "$1")" || return
  fi
  return $whole
}
