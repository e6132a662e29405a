# Loaded into every shell, including those under sudo. All of scripts/ is POSIX sh.
# Comments stand on lines of their own, since they are removed before sending.

# Messages share one stream with data. $sf_mark is new for each request, so no data can imitate it.
say() { printf '\036%s %s\n' "$sf_mark" "$*"; }

# Reports the error host.$1, with $2 as its detail.
fail() {
  set -f
  say failed "$1" ${2-}
  exit 1
}

# Writes text without it becoming a program's argument. Some Korn shells have no built-in printf.
if [ -n "${KSH_VERSION-}" ]; then
  put() { print -rn -- "$1"; }
else
  put() { printf %s "$1"; }
fi

# For a few lines of text, which are not worth a process.
show_file() { while IFS= read -r sf_line; do put "$sf_line$newline"; done <"$1"; }

has() { command -v "$1" >/dev/null 2>&1; }

nap() { sleep 0.1 2>/dev/null || sleep 1; }

# Debian and others leave these out for all but root.
for sf_folder in /usr/local/sbin /usr/sbin /sbin; do
  case :$PATH: in *:$sf_folder:*) ;; *) export PATH="$PATH:$sf_folder" ;; esac
done

newline='
'
