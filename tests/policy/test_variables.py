import random
import shlex
import subprocess

import pytest

from surefoot.policy.shell import named_variables
from surefoot.policy.shell.nested import misses_sudo_wrapper
from surefoot.policy.shell.unset import behind_sudo, expected_variables, lost_variables


@pytest.mark.parametrize(
    "command",
    [
        'mysql -p"$pw"x',
        "echo ${pw:-none} ${#pw}",
        "echo ${#pw}",
        'echo "${pw//"a"/b}"',
        'x="$(echo `echo $pw`)"',
        "echo $((pw + 1))",
        "sudo sh -c 'echo \"$pw\"'",
        'su -c "sh -c \\"echo \\\\\\$pw\\""',
        "sh -c 'echo $p'w",
        "sh -c $'echo $pw\\n'",
        "cat <<E\n$pw\nE",
        "bash <<'E'\necho $pw\nE",
        'cat <<E\n${pw%"a"}\nE',
        "cat <<<$pw",
        "for a in $pw; do :; done",
        "printenv pw | wc -c",
        "sh -c 'printenv \"pw\"'",
        "export pw; ./deploy",
        "sudo --preserve-env=pw ./deploy",
        "docker run -e A=1 -e pw image",
        "python3 -c 'import os; print(os.environ[\"pw\"])'",
        "awk 'BEGIN { print ENVIRON[\"pw\"] }'",
        "openssl rsa -passin env:pw",
        "echo $pw '",
    ],
)
def test_a_command_that_names_a_variable(command):
    assert named_variables(command) == {"pw"}


@pytest.mark.parametrize(
    "command",
    [
        "env",
        "printenv",
        "echo pw # $pw",
        'echo "$p"w $pw2',
        "grep -e pw /etc/pw",
        "export pw=1",
        "docker run -e pw=1 x",
    ],
)
def test_a_command_that_does_not(command):
    assert "pw" not in named_variables(command)


READS = [
    "echo \"ALTER USER app PASSWORD '$pw'\"",
    "echo ${pw}x ${pw%a}",
    'echo "pw=$pw" --pw "$pw"',
    "cat <<E\npw $pw\nE",
    "x=$(echo $pw)",
    'pw="$pw" env',
    'export pw="$pw"',
    'env A="$pw" true',
    "sh -c 'echo $pw'",
    "timeout 5 bash -euc 'echo $pw'",
    "bash <<'E'\necho $pw\nE",
    "for a in $pw; do :; done",
    'echo -n "$pw"',
]
SETS = [
    "pw=1",
    "pw=(1 2)",
    "pw[0]=1",
    "pw+=1",
    "export pw=1",
    "declare -x pw=1",
    "read -r a pw <<<'1 2'",
    "mapfile pw <<<1",
    "printf -v pw 1",
    "for pw in 1; do :; done",
    "for ((pw = 0; pw < 1; pw++)); do :; done",
    "((pw = 1))",
    ": $((pw = 1))",
    ": ${pw:=1}",
    "let pw=1",
    "getopts a pw -a",
    "f() { pw=1; }; f",
    "exec {pw}>/dev/null",
    "eval pw=1",
    ". <(echo pw=1)",
    "export $(echo pw=1 | xargs)",
    'while IFS== read -r k v; do export "$k=$v"; done <<<pw=1',
    'k=pw; declare "$k=1"',
    "f() { local -n to=$1; to=1; }; f pw",
    'f() { printf -v "$1" 1; }; f pw',
    "printf -vpw 1",
    "trap 'pw=1' USR1; kill -USR1 $$",
    "time pw=$(echo 1)",
]


@pytest.mark.parametrize("command", [*READS, "sudo -u postgres sh -c 'echo $pw'", "sudo pw=\"$pw\" sh -c 'echo $pw'"])
def test_a_command_that_expects_a_variable(command):
    assert expected_variables(command) == {"pw"}


@pytest.mark.parametrize(
    "command",
    [
        'echo ${pw:-x} "${pw-}" ${pw:+a} ${pw:?} $HOME $TMPDIR $1 $? $$ ${BASH_REMATCH[1]}',
        "awk '{ print $NF, $pw }' f; jq '$pw'; perl -e 'print $pw'; echo \\$pw # $pw",
        "cat <<'E'\nproxy_set_header Host $host;\nE",
        'if [ -n "$pw" ]; then echo "$pw"; fi',
        '[[ -z $pw ]] || echo "$pw"',
        'for f in a b; do all="$all $f"; done; echo $all',
        'f() { local pw; echo "$pw"; }',
        "docker exec db sh -c 'echo $POSTGRES_USER'; ssh other 'echo $pw'; su - app -c 'echo $pw'",
        "bash -lc 'echo $pw'; sudo -iu app sh -c 'echo $pw'",
        "pw=1 sh -c 'echo $pw'",
        'readarray <f; echo "${MAPFILE[0]}" "$PGDATA" $CFLAGS "${extra_args[@]}" > f',
        'run ${extra:+--extra "$extra"}',
        'if [[ -v opt ]]; then run "$opt"; fi',
        '[ "$force" ] && [[ $verbose ]] && [ "$debug" = 1 ] && run "$force"',
        'case "$ci" in true) run;; esac',
        '[ -d "$dir" ] && rm -r "$dir/"',
        "PATH=$PATH:$GOPATH/bin; export MANPATH=$GOROOT/man",
        "sudo su - postgres -c 'rm $PGDATA/x'",
        "sudo pw=1 sh -c 'echo $pw'",
        "sudo sh -c '. /etc/app.env; echo $pw'",
        "bash ./script -c '$pw' <<'E'\n$pw\nE",
        "echo $pw '",
    ],
)
def test_a_command_that_expects_none(command):
    assert expected_variables(command) == set()


def test_a_variable_is_expected_exactly_where_bash_finds_it_unset():
    chance = random.Random(15)
    for start in (*SETS, "other=1", "echo pw=1", "read -r other <<<pw"):
        command = f"{start}\n{chance.choice(READS[:8])}"
        said = subprocess.run(["bash", "-uc", command], capture_output=True, text=True).stderr
        assert bool(expected_variables(command)) == ("pw: unbound variable" in said), command


GIVEN = {"tok", "port"}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ('rm -rf "$DIR/"', "DIR"),
        ('rm -rf /srv/"${APP}"', "APP"),
        ('test -d "$DIR/x"', "DIR"),
        ('echo "$DB_PASSWORD" > f', "DB_PASSWORD"),
        ('echo "$PORT" > f', "PORT"),
        ('[ "$(cat f)" = "$prot" ]', "prot"),
        ("case $tokk in '') ;; esac", "tokk"),
        ("sudo su root -c 'echo $tokk'", "tokk"),
        ("sudo bash -lc 'echo $tokk'", "tokk"),
    ],
)
def test_a_path_a_credential_or_a_near_miss_needs_a_value(command, name):
    assert expected_variables(command, GIVEN) == {name}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("""sudo su - postgres -c 'psql -c "ALTER ROLE app PASSWORD $tok"'""", "tok"),
        ("sudo runuser -l root -c 'echo ${port:-80}'", "port"),
        ("su --login app --command='. ./rc; echo $((port + 1))'", "port"),
        ("sudo su - app <<'E'\necho $tok\nE", "tok"),
        ("cat <<'E' | sudo su -l app\necho $tok\nE", "tok"),
        ("sudo systemd-run --wait sh -c 'echo $tok'", "tok"),
        ("timeout 5 /usr/bin/sudo sh -c 'echo $port'", "port"),
        ("""export P="$tok"; sudo sh -c 'echo $P'""", "P"),
        ("P=1 sudo -iu app bash -c 'echo $P'", "P"),
        ("sudo P=1 su - app -c 'echo $P'", "P"),
        ('for f in a b; do sudo sh -c "echo $HOME \\$f"; done', "f"),
        (". ./app.env; sudo sh -c 'echo $DB_PASSWORD'", "DB_PASSWORD"),
        ("d=1; find . -exec sh -c 'echo $d' ';'", "d"),
    ],
)
def test_a_value_that_does_not_reach_the_script_that_reads_it(command, name):
    assert lost_variables(command, GIVEN) == {name}


@pytest.mark.parametrize(
    ("command", "passed"),
    [
        ("sudo -iu app bash -euo pipefail -c 'echo $port'", {"port"}),
        ("sudo su -w tok - app -c 'echo $tok'", {"tok"}),
        ("sudo runuser -u app -- sh -c 'echo $tok'", {"tok"}),
        ("echo 'echo ${#tok} ${other:-$port}' | sudo sh", {"port", "tok"}),
        ('sudo su - app -c "echo $tok"; sudo systemctl restart "app@$port"', set()),
        ("""sudo su - app -c 'port=1; echo $port; awk "{ print \\$tok }"'""", set()),
        ("sudo bash -c 'port=${port:-80}; (( tok > 1 ))'", {"port", "tok"}),
        ("""P=1; sudo -u app P="$P" sh -c 'echo $P'; sudo sh -c 'echo $1' sh "$P" """, set()),
        ("export P=1; sudo -E sh -c 'echo $P'; sudo --preserve-env=P sh -c 'echo $P'", set()),
        ("P=1; PATH=$PATH:/x; sudo sh -c '. /etc/app.env; echo $P $PATH'", set()),
        ("for i in 1; do sudo bash -c 'for ((i = 0; i < 2; i++)); do echo $i; done'; done", set()),
        ("sudo docker exec db sh -c 'echo $port'; ssh other sh -c 'echo $port'", set()),
    ],
)
def test_a_value_that_does(command, passed):
    assert (lost_variables(command, GIVEN), behind_sudo(command, GIVEN)) == (set(), passed)


def test_a_value_is_lost_exactly_where_a_nested_shell_finds_it_empty():
    chance = random.Random(15)
    starts = ["", "", "v=1; ", "export v=1; ", "set -a; v=1; ", "v=1 ", "v=1; export v; "]
    launchers = ["", "", "env -i ", "env -i v=1 ", "env v=1 ", "timeout -s KILL 5 ", "env - ", "nice -n 1 env -i "]
    for _ in range(150):
        command = 'echo "$v"'
        for _ in range(chance.randint(1, 3)):
            command = f"{chance.choice(starts)}{chance.choice(launchers)}bash -c {shlex.quote(command)}"
        said = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=True).stdout
        assert bool(lost_variables(command, ()) | expected_variables(command)) == (said == "\n"), command


@pytest.mark.parametrize(
    ("command", "misses"),
    [
        ("""bash -lc 'sudo echo "$s"'""", True),
        ('PATH=/usr/bin:/bin; timeout 5 sudo echo "$s"', True),
        ('export PATH="/usr/bin:$PATH"; command sudo echo "$s"', True),
        ('. /etc/profile; echo "$s" | xargs sudo echo', True),
        ('sudo bash -c "/usr/bin/sudo -u postgres echo $s"', True),
        ('sudo su root -c "sudo echo $s"', True),
        ("bash <<E\nPATH=/bin\nsudo echo $s\nE", True),
        ('strace -f /bin/sudo echo "$s"', True),
        ('PATH=/usr/bin:/bin; /usr/bin/sudo echo "$s"', False),
        ('PATH=/opt/bin:$PATH:/usr/bin; timeout 5 sudo echo "$s"', False),
        ('sudo -i sudo -u postgres echo "$s"', False),
        ('sudo su - root -c "usermod -aG sudo app; ls /usr/bin/sudo; echo app:$s | chpasswd"', False),
    ],
)
def test_a_sudo_that_would_miss_the_wrapper(command, misses):
    assert misses_sudo_wrapper(command) is misses
