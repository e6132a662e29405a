"""Made-up secrets in their usual surroundings, generated so that no scanner takes this file for a leak."""

import base64
import random
import string

_random = random.Random(4)
_ALNUM = string.ascii_letters + string.digits


def _made(length, alphabet=_ALNUM):
    return "".join(_random.choices(alphabet, k=length))


def armour(label, width=64, size=400):
    """The lines of a PEM block with random content."""
    body = base64.b64encode(_random.randbytes(size)).decode()
    lines = [body[start : start + width] for start in range(0, len(body), width)]
    return [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]


def _key(kind, label, width=64, keep=slice(None), prefix="", joint="\n", around="{}\n"):
    lines = armour(f"{label}PRIVATE" + " KEY", width)
    return kind, around.replace("{}", joint.join(prefix + line for line in lines[keep])), lines[3]


def _plant(kind, around, secret):
    return kind, around.replace("{}", secret) + "\n", secret


def _password():
    return _made(6) + "7" + _made(7)


_UPPER = string.ascii_uppercase + string.digits
_CRYPT = _ALNUM + "./"

# (kind, text, secret)
PLANTED = [
    _key("rsa key", "RSA "),
    _key("openssh key", "OPENSSH ", 70),
    _key("key with crlf", "EC ", joint="\r\n"),
    _key("key without its start", "", keep=slice(2, None)),
    _key("key without its end", "", keep=slice(5)),
    _key("middle of a key", "", keep=slice(2, 5)),
    _key("key from grep", "", prefix="/srv/tls/site.key:12:"),
    _key("key in a diff", "", prefix="+"),
    _key("key in yaml", "", prefix="    ", around="tls: |\n{}\n"),
    _key("key in json", "", joint="\\n", around='{"pem": "{}\\n"}\n'),
    _plant("aws key id", "id {} is active", "AK" + "IA" + _made(16, _UPPER)),
    _plant("aws secret key", "aws_secret_access_key = {}", _made(40, _ALNUM + "/+")),
    _plant("aliyun key id", "using {}", "LT" + "AI" + _made(20)),
    _plant("azure storage key", "AccountName=files;AccountKey={};EndpointSuffix=example", _made(86) + "=="),
    _plant("google api key", "maps {}", "AI" + "za" + _made(35)),
    _plant("github token", "cloning with {}", "gh" + "p_" + _made(36)),
    _plant("github fine-grained token", "{}", "github" + "_pat_" + _made(22) + "_" + _made(59)),
    _plant("gitlab token", "runner {}", "gl" + "pat-" + _made(20)),
    _plant("slack token", "bot {}", "xo" + "xb-" + _made(12, string.digits) + "-" + _made(24)),
    _plant("slack webhook", "https://hooks.slack" + ".com/services/{}", "T0AAA/B0BBB/" + _made(24)),
    _plant("openai key", "key {} failed", "sk" + "-proj-" + _made(48)),
    _plant("anthropic key", "{}", "sk" + "-ant-api03-" + _made(80)),
    _plant("stripe key", "charge with {}", "sk" + "_live_" + _made(24)),
    _plant("npm token", "//registry.example.com/:_authToken={}", "np" + "m_" + _made(36)),
    _plant("hugging face token", "login {}", "h" + "f_" + _made(34)),
    _plant("vault token", "root {}", "hv" + "s." + _made(28)),
    _plant("telegram token", "GET /bot{}/getMe", "123456789:" + "AA" + _made(33)),
    _plant("age key", "{}", "AGE-SECRET" + "-KEY-1" + _made(58, _UPPER)),
    _plant("jwt", "session {} ok", ".".join(["ey" + "J" + _made(20), "ey" + "J" + _made(40), _made(43)])),
    _plant("bearer header", "> Authorization: Bearer {}", _made(32)),
    _plant("basic header", 'proxy_set_header Authorization "Basic {}";', _made(22) + "=="),
    _plant("cookie", "Set-Cookie: session={}; HttpOnly", _made(32)),
    _plant("database url", "DATABASE_URL=postgres://app:{}@db.internal:5432/app", _password()),
    _plant("redis url", "redis://:{}@127.0.0.1:6379/0", _password()),
    _plant("go dsn", "app:{}@tcp(db:3306)/app", _password()),
    _plant("query string", "GET /hook?access_token={}&page=2 HTTP/1.1", _made(24)),
    _plant("env file", "DB_PASSWORD={}", _password()),
    _plant("quoted export", "export SMTP_PASS='{}'", "two words " + _password()),
    _plant("process environment", "HOME=/root\0API_TOKEN={}\0LANG=C", _made(24)),
    _plant("env file from grep", "/srv/app/.env:7:SECRET_KEY={}", _made(40)),
    _plant("yaml", "database:\n  password: {}\n  port: 5432", _password()),
    _plant("yaml in a diff", "-  client_secret: {}", _made(32)),
    _plant("kubernetes env", "- name: DB_PASSWORD\n  value: {}", _password()),
    _plant("json", '{"user": "app", "apiKey": "{}", "debug": false}', _made(28)),
    _plant("json in json", '{"log": "{\\"password\\":\\"{}\\"}"}', _password()),
    _plant("ini", "[client]\npassword = {}", _password()),
    _plant("xml", "<password>{}</password>", _password()),
    _plant("wordpress", "define( 'DB_PASSWORD', '{}' );", _password()),
    _plant("redis setting", "requirepass {}", _made(16, string.ascii_lowercase)),
    _plant("wireguard", "PrivateKey = {}", _made(43) + "="),
    _plant("docker login", '"auth": "{}"', _made(26) + "=="),
    _plant("kubeconfig", "    client-key-data: {}", _made(200)),
    _plant("netrc", "machine example.com login deploy password {}", _password()),
    _plant("pgpass", "db.internal:5432:app:app:{}", _password()),
    _plant("sql", "CREATE USER app IDENTIFIED BY '{}';", _password()),
    _plant("mysql in ps", "root 812 0.0 mysqldump -u backup -p{} shop", _password()),
    _plant("flag in ps", "app 77 1.2 /opt/app/server --db-password {} --port 80", _password()),
    _plant("java property in ps", "java -Dspring.datasource.password={} -jar app.jar", _password()),
    _plant("curl in cron", "0 * * * * curl -s -u admin:{} localhost/ping", _password()),
    _plant("sshpass", "sshpass -p {} ssh backup", _password()),
    _plant("shadow sha512", "root:{}:19700:0:99999:7:::", f"$6${_made(16)}${_made(86, _CRYPT)}"),
    _plant("shadow yescrypt", "deploy:{}:19700:0:99999:7:::", f"$y$j9T${_made(22)}${_made(43, _CRYPT)}"),
    _plant("htpasswd apr1", "admin:{}", f"$apr1${_made(8)}${_made(22, _CRYPT)}"),
    _plant("htpasswd bcrypt", "admin:{}", f"$2y$10${_made(53, _CRYPT)}"),
    _plant("htpasswd sha", "admin:{}", "{SHA}" + _made(27) + "="),
    _plant("url with a slash", "amqp://app:{}@mq.internal/", _password() + "/" + _made(8)),
    _plant("systemd unit", 'Environment="DB_PASSWORD={}"', "two words " + _password()),
    _plant("php array", "'password' => '{}',", _password()),
    _plant("chpasswd", 'echo "deploy:{}" | sudo chpasswd', _password()),
    _plant("snmp", "rocommunity {} 127.0.0.1", _password()),
    _plant("chinese note", "数据库密码：{}", _password()),
]
