"""What a secret looks like within one line. No pattern crosses a line end or backtracks without bound."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

_START = r"(?<![A-Za-z0-9_-])"
_VALUE = r"""(?:"((?:[^"\\\r\n]|\\[^\r\n])++)"|'([^'\r\n]++)'|([^\s"']\S*+))"""
_ARGUMENTS = r"(?: [^\s|;&]{1,200}+){0,16}?"

# Each row: lower-case hints, one of which the text must hold, and a pattern. Its last group, or else the
# whole match, is the secret.
_SHAPES: tuple[tuple[str, str], ...] = (
    ("akia asia", _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("ltai akid", _START + r"(?:LTAI[A-Za-z0-9]{12,24}|AKID[A-Za-z0-9]{32})\b"),
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", _START + r"(?:gh[pousr]_|github_pat_)[A-Za-z0-9_]{30,}+"),
    ("glpat- glrt- gldt- glptt- glsa_ glc_", _START + r"gl(?:pat-|rt-|dt-|ptt-|sa_|c_)[\w.=-]{20,}+"),
    ("xox xapp-", _START + r"(?:xox[abeprs]|xapp)-[\w-]{10,}+"),
    ("sk-", _START + r"sk-(?!ssh-|ecdsa-)(?=[\w-]{0,80}[0-9A-Z])[\w-]{20,}+"),
    ("_live_ _test_ whsec_", _START + r"(?:[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9]{16,}+"),
    ("aiza ya29. gocspx-", _START + r"(?:AIza|ya29\.|GOCSPX-)[\w-]{24,}+"),
    (
        "npm_ hf_ gsk_ xai- shpat_ _v1_",
        _START + r"(?:npm_|hf_|gsk_|xai-|shpat_|do[opr]_v1_)[A-Za-z0-9]{30,}+",
    ),
    ("pypi- dckr_pat_ tskey- hvs. hvb.", _START + r"(?:pypi-AgE|dckr_pat_|tskey-|hv[sb]\.)[\w-]{20,}+"),
    ("sg.", _START + r"SG\.[\w-]{16,}+\.[\w-]{16,}+"),
    ("age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{20,}+"),
    ("eyj", _START + r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
    (":aa", r"(?<![0-9])\d{8,10}:AA[\w-]{30,}+"),
    ("::server: ::node:", r"K10[0-9a-f]{64}::\w+:(\w++)"),
    ("hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows)/([\w/-]{20,}+)"),
    ("/api/webhooks/ /bot/v2/hook/", r"(?:/api/webhooks/\d++|/bot/v2/hook)/([\w-]{20,}+)"),
    (
        "$",
        r"\$(?:1|2[abxy]?|5|6|7|g?y|apr1|sha1|scrypt|argon2(?:id|i|d)|pbkdf2[\w-]{0,8})\$[\w./$=,+-]{20,}+",
    ),
    ("sha} md5} crypt} sha256} sha512}", r"\{(?:S?SHA(?:256|512)?|S?MD5|CRYPT)\}[\w./+=$]{12,}+"),
    ("scram-sha- pbkdf2_sha", r"(?:SCRAM-SHA-\d{1,3}|pbkdf2_sha\d{1,3})\$[\w./+=$:]{20,}+"),
    ("grub.pbkdf2", r"grub\.pbkdf2\.sha512\.[0-9A-F.]{20,}+"),
    ("* md5", r"(?<![\w*])(?:\*[0-9A-F]{40}|md5[0-9a-f]{32})\b"),
    (":::", r"(?<=\w):!?([A-Za-z0-9./]{13}):\d{1,6}:\d{0,6}:"),
    ("://", r"://[^\s:/@\"']{0,200}+:(?![$%{<])([^\s/\"]{1,300})@(?=[\w\[])"),
    ("://", r"://[\w.-]{0,200}+:(?![$%{<]|\d*+/)([\w+/=]{1,300}+)@(?=\w)"),
    ("chpasswd", r"""[\w-]:(?!\$)([^\s"']{1,200}+)["']? ?\| ?(?:sudo )?chpasswd"""),
    ("community", r"\br[ow]community6? (\S++)"),
    ("://", r"https?://([A-Za-z0-9_-]{20,200}+)@"),
    ("@tcp( @unix(", r"(?<=\w):([^\s:\"']{1,200})@(?:tcp|unix)\("),
    ("sig= signature= key=", r"(?i)[?&](?:sig|(?:x-amz-|x-goog-)?signature|key)=([\w%+/=.-]{16,}+)"),
    (
        "authorization",
        r"(?i)authorization[\"']?[:= ][ \t]?[\"']?(?:basic|bearer|token|apikey|bot) ([\w.~+/=-]{6,}+)",
    ),
    ("authorization", r"(?i)authorization[\"']?: ?[\"']?([\w.~+/=-]{20,}+)"),
    ("bearer ", r"(?i)\bbearer ((?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{16,}+)"),
    ("cookie:", r"(?i)cookie: [\w.-]{1,60}+=([^\s;\"']{16,}+)"),
    ('"auth" _auth', r"""(?:"auth": ?"|\b_auth ?= ?"?)([A-Za-z0-9+/=]{8,}+)"""),
    (
        "ls0tls1crudjti",
        r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI|FTkNSWVBU)[A-Za-z0-9+/=]++",
    ),
    (
        "private key",
        r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\\+[nr]| )*+([A-Za-z0-9+/][\w+/=\\ ]{15,}+)",
    ),
    ("private key", r"(?<![\w+/=\\])([A-Za-z0-9+/=\\]{16,}+)-----END [A-Z ]{0,20}PRIVATE KEY"),
    ("mysql mariadb", rf"\b(?:mysql|mariadb)[a-z-]{{0,10}}{_ARGUMENTS} -p{_VALUE}"),
    ("sshpass", rf"\bsshpass -p ?{_VALUE}"),
    ("redis-cli", rf"\bredis-cli{_ARGUMENTS} -a {_VALUE}"),
    ("mongo login", rf"\b(?:mongo[a-z]{{0,8}}|(?:docker|podman|registry) login){_ARGUMENTS} -p {_VALUE}"),
    ("ldap", rf"\bldap[a-z]{{3,8}}{_ARGUMENTS} -w {_VALUE}"),
    ("ipmitool", rf"\bipmitool{_ARGUMENTS} -P {_VALUE}"),
    ("curl", rf"\bcurl{_ARGUMENTS} (?:-u ?|--user[ =])[\"']?[^\s:]{{1,100}}+:(?!\$)([^\s\"']++)"),
    (" pass:", r"-pass(?:in|out|word)? pass:(\S++)"),
    ("identified password", r"(?i)\b(?:identified (?:with \w{1,40} )?by|password)[ (]'([^'\r\n]++)'"),
    ("login machine", r"\b(?:login|machine) \S{1,200}+[ \t]++password[ \t]++(\S++)"),
    (": psk", r': PSK "([^"\r\n]++)"'),
    # .pgpass: host, port, database, user, password.
    (":543 :643 :*:", r"(?m)(?<=[\w*]):(?:[56]43\d|\*):(?!\d+:)[\w*-]{1,64}+:[\w*.@-]{1,64}+:(\S++)(?=\r?$)"),
    ("define", r"define\( ?['\"]\w{0,30}(?:PASSWORD|_KEY|_SALT|SECRET|TOKEN)['\"], ?'([^'\r\n]++)'"),
    (
        "password> secret> token> key>",
        r"(?i)<[\w:-]{0,30}(?:password|secret|token|api_?key)>(?!\$\{)([^<\r\n]++)</",
    ),
    ('value="', r'(?i)(?:password|secret|token|api_?key)" value="(?!\$\{)([^"\r\n]++)"'),
    ('"value":', r'(?i)(?:password|secret|token|_key)", ?"value": ?"((?:[^"\\\r\n]|\\.)++)"'),
    ("_key=", r"""(?<!PUBLIC)(?<!GPG)(?<!PUB)_KEY=["']?(?![/$~.])((?=\S{0,40}\d)[\w+/=.:-]{16,}+)"""),
    ("密码 口令 密钥", r"(?:密码|口令|密钥) ?[:：=] ?([!-~]{4,}+)"),
)
_HINTED = tuple((hint, pattern) for hints, pattern in _SHAPES for hint in hints.split())

compiled = cache(re.compile)  # Compiling on first use keeps start-up short.


def shape_spans(text: str) -> Iterator[Span]:
    lower = text.lower()
    for pattern in dict.fromkeys(pattern for hint, pattern in _HINTED if hint in lower):
        yield from (match.span(match.lastindex or 0) for match in compiled(pattern).finditer(text))
