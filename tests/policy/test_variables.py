import random
import subprocess

import pytest

from surefoot.policy.shell import named_variables
from surefoot.policy.shell.unset import expected_variables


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
    "case $pw in *) ;; esac",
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
