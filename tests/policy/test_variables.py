import pytest

from surefoot.policy.shell import named_variables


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
