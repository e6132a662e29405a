"""Secrets that only their place gives away: a program's arguments and input, and daemons' directives."""

from collections.abc import Iterator

from surefoot.policy.secrets.context import Span, compiled, is_pointer

# A row is a leading word and what follows it. A space stands for any gap between two words, be it in a command
# line, a JSON or YAML list, or /proc/PID/cmdline. WORD is any word, `…` some words, and SECRET the one to hide.
_ROWS = (
    ("mysql mariadb", r"[a-z-]{0,10}… -p['\"]?SECRET"),
    ("7z 7za rar unrar", r"… -p['\"]?SECRET"),
    ("mysqladmin mariadb-admin", r"… password SECRET"),
    ("sshpass", r" -p(?: |['\"])?SECRET"),
    ("redis-cli valkey-cli keydb-cli redis-benchmark", r"… -a SECRET"),
    ("redis-cli valkey-cli keydb-cli", r"… (?i:auth)(?: (?![0-9]?[<>])WORD(?= (?![0-9]?[<>])WORD))? SECRET"),
    ("AUTH auth", r"(?<=>\x20....)(?: WORD(?= \S))? (?=\S*\d)SECRET(?=['\"]?\r?\n)"),
    ("mongo", r"[a-z]{0,8}… -p SECRET"),
    ("docker podman registry skopeo oc az cf", r" login… -p SECRET"),
    ("useradd usermod cqlsh doveadm influx", r"… -p SECRET"),
    ("ldap", r"[a-z]{3,8}… -w SECRET"),
    ("ldappasswd slappasswd", r"… -s SECRET"),
    ("ipmitool sqlcmd mosquitto_pub mosquitto_sub zip unzip ssh-keygen", r"… -P SECRET"),
    ("ssh-keygen", r"… -N SECRET"),
    ("snmp", r"[a-z]{3,8}… -[cA] SECRET"),
    ("snmp", r"[a-z]{3,8}… -X SECRET"),
    ("curl etcdctl", r"… (?:-[a-zA-Z]{0,4}[uU](?: )?|--(?:proxy-)?user(?: |=['\"]?))USER:SECRET"),
    ("smbclient rpcclient net", r"… (?:-U(?: )?|--user=)USER%SECRET"),
    ("lftp", r"… -u USER,SECRET"),
    ("sqlplus expdp impdp rman", r"… \w++/([^\s@]++)"),
    ("openssl", r" (?:enc|aes[\w-]++)… -k SECRET"),
    ("openssl", r" passwd(?: -(?:salt|in) WORD| -\w++)*+ SECRET"),
    ("mkpasswd", r"(?: -[mSR] WORD| -[\w=-]++)++ SECRET"),
    ("htpasswd mosquitto_passwd", r"(?=… -\w*b)(?!… -\w*n)(?: -[CH] WORD| -\w++)++ WORD WORD SECRET"),
    ("htpasswd", r"(?=… -\w*b)(?=… -\w*n)(?: -C WORD| -\w++)++ WORD SECRET"),
    ("rabbitmqctl", r"… (?:add_user|change_password|authenticate_user) WORD SECRET"),
    ("wpa_passphrase", r" WORD SECRET(?=['\"]?[\t\x20]*+(?:[|>\r\n\]]|\Z))"),
    ("BasicAuth", r" WORD SECRET(?=\r?\n|\Z)"),
    ("samba-tool", r" user (?:create|add) WORD SECRET"),
    ("nmcli", r"… (?:password|[\w-]++\.(?:psk|password)) SECRET"),
    ("vault", r" (?:login|operator unseal) SECRET"),
    ("mc", r" (?:alias set WORD|admin user add) WORD WORD SECRET"),
    ("reset-admin-password setcookie key-string", r" SECRET"),
    ("config CONFIG configure", r" (?i:set) [\w.:/-]{0,60}?(?i:pass|password|masterauth|secret|token|_key) SECRET"),
    ("sentinel SENTINEL", r" (?:auth-pass WORD|(?i:set) WORD auth-pass|sentinel-pass) SECRET"),
    ("stats", r" auth USER:SECRET"),
    ("insecure-password", r" SECRET"),
    ("neighbor", r" WORD password(?: \d)? SECRET"),
    ("username enable", r"(?: WORD(?: privilege \d++)?)? (?:password|secret)(?: \d)? (?=\S*\d)SECRET(?=\r?\n|\Z)"),
    ("message-digest-key", r" \d++ md5 SECRET"),
    ("snmp-server", r" community SECRET"),
    ("option", r" key (?=\S{8})(?=\S*\d)SECRET"),
    ("com2sec", r"6? WORD WORD SECRET"),
    ("createUser", r"… (?:MD5|SHA[\d-]*+) SECRET"),
    ("createUser", r"… (?:DES|AES[\d-]*+) SECRET"),
    ("allow", r" [a-z]\w*+:(?![0-9a-f:]*+[/;]|[0-9a-f]*+:)['\"]?SECRET"),
)
_QUOTE = r"""(?:\\?["'])?+"""
_WORD = (
    r"""(?:(?<=\\['"])((?:(?!\\['"])[^\r\n]){1,300}+)|(?<=")((?:[^"\\\r\n]|\\.){1,300}+)|(?<=')([^'\r\n]{1,300}+)"""
    r"""|(?<!["'])(?![|;&<>#]|\d>)((?:(?!\\?["',;)\]}]{1,4}(?:[\s,]|\Z))[^\s\0]){1,300}+))"""
)
_MACROS = (
    ("…", r"(?: (?:WORD)?+){0,16}?"),
    (" ", rf"{_QUOTE}(?:[ ]?,[ ]?+|[ ]a\d++=|[ \t\0]{{1,40}}+){_QUOTE}"),
    ("WORD", f"(?>{_WORD})"),
    # After `user:`, the rest of the word.
    ("USER", r"[^\s:%,\"']{1,100}+"),
    ("SECRET", rf"(?!(?<![\"'p:])-)(?>{_WORD})"),
)

# Programs that read a password from their input.
_READER = (
    r"(?:sudo (?:-[a-zA-RT-Z] ?\w* )*+)?(?:[\w/]*/)?(?:(?:ch|smb|vnc|sasl|k)?passwd2?\b(?! -[Slude]\b)"
    r"|kinit\b|cryptsetup\b|su\b"
    r"|sudo(?: -u \S++| -\w++){0,4}? -\w*S|htpasswd(?: -\w++)*? -\w*i"
    r"|[^|;&\r\n]{0,200}--(?:pass\w*-(?:stdin|fd)|with-token))"
)
_PIECE = r"""(?:"(?:[^"\\\r\n]|\\.)*+"|'[^'\r\n]*+'|[^\s|;&<>"')])++"""
_WRITER = r"(?:echo|printf|yes)(?: -\w++)*+"
_MORE_WRITERS = rf"(?:; ?(?:sleep \d|{_WRITER} {_PIECE})){{0,4}}+(?:; \}})?\)?"
_PIPED = rf"\b{_WRITER}((?: {_PIECE}){{1,6}}+)(?={_MORE_WRITERS} ?\| ?({_READER}))"
_HERE_STRING = rf"\b({_READER})[^|;&<\r\n]{{0,200}}+<<< ?({_PIECE})"
# A Redis user can have any number of passwords, and of hashes.
_ACL = r"""(?i)\b(?:setuser|user(?=.{1,600}?[ "']o(?:n|ff)[ "']))[ "',]++[^\s"']++([^\r\n|;]{1,2000}+)"""
_ACL_PASSWORD = r"""(?<=[ "'\\])(?:>(?![>&])|#(?=[0-9a-f]{64}))([^\s"']++)"""

LEADERS = "|".join(sorted({word for words, _ in _ROWS for word in words.split()} | {"setuser", "--user"}))


def argument_spans(text: str) -> Iterator[Span]:
    spans = [*_placed(text), *_fed(text)]
    if ">" in text or "#" in text:
        for rules in compiled(_ACL).finditer(text):
            spans += (match.span(1) for match in compiled(_ACL_PASSWORD).finditer(text, *rules.span(1)))
    return (span for span in spans if not is_pointer(text[slice(*span)]))


def _placed(text: str) -> Iterator[Span]:
    for words, pattern in _ROWS:
        if leaders := [word for word in words.split() if word in text]:
            for macro, meaning in _MACROS:
                pattern = pattern.replace(macro, meaning)
            for leader in leaders:
                matches = compiled(rf"{leader}(?<!\w{leader}){pattern}").finditer(text)
                yield from (match.span(match.lastindex or 0) for match in matches)


def _fed(text: str) -> Iterator[Span]:
    """Each line that `echo`, `printf` or `<<<` gives to a program that reads a password."""
    inputs = [(match.span(1), match[2]) for match in compiled(_PIPED).finditer(text)] if "|" in text else []
    inputs += [(match.span(2), match[1]) for match in compiled(_HERE_STRING).finditer(text)] if "<<<" in text else []
    for span, reader in inputs:
        for word in compiled(_PIECE).finditer(text, *span):
            quotes = compiled(r"""\$?(["']).*\1""").fullmatch(word[0])
            start, end = (word.start() + quotes.end(1), word.end() - 1) if quotes else word.span()
            for line in compiled(r"((?:(?!\\n).)++)(?:\\n)*+").finditer(text, start, end):
                user, colon, _ = line[1].partition(":") if reader.endswith("chpasswd") else ("", "", "")
                if (colon or not user or word.end() == span[1]) and line[1].lower() not in ("y", "yes"):
                    yield line.start(1) + (len(user) + 1 if colon else 0), line.end(1)
