"""A saved command does what the original did, in a real shell, or `save` refuses it."""

import random
import subprocess

import pytest

from surefoot.core.values import UsageError
from surefoot.policy.secrets.redaction import Redactor
from surefoot.runbooks.save import as_yaml
from surefoot.runbooks.schema import Runbook
from surefoot.runbooks.secret_variables import without_secrets
from surefoot.views.words import Words
from tests.support.fleet import step

SECRET = "Xk29fLq7Zp04"


def save(*commands, secret=SECRET):
    steps = [step("Run", command.replace("@", secret)) for command in commands]
    return without_secrets(Runbook(surefoot=1, goal=f"Use {secret}", steps=steps), Redactor(b"key", tuple))


def commands_of(runbook):
    return [each.actions[0].run for each in runbook.steps]


def printed(shell, command, **variables):
    done = subprocess.run([shell, "-c", command], env={"PATH": "/bin:/usr/bin", **variables}, capture_output=True)
    return done.returncode, done.stdout.decode()


@pytest.mark.parametrize(
    ("command", "saved"),
    [
        ("echo password=@ again @", 'echo password="$v" again "$v"'),
        ("sudo app --password='@'", 'sudo app --password="$v"'),
        ("echo 'it is password=@ now' \"and '@'\"", "echo 'it is password='\"$v\"' now' \"and '${v}'\""),
        ("echo \"$(echo 'password=@')\"", 'echo "$(echo \'password=\'"$v")"'),
        ("cat <<'E'\npassword=@\n$HOME\nE", "cat <<E\npassword=${v}\n\\$HOME\nE"),
        ("bash deploy.sh --password=@", 'bash deploy.sh --password="$v"'),
    ],
)
def test_a_secret_becomes_a_variable_in_the_quotes_where_it_stood(command, saved):
    runbook = save(command)
    assert commands_of(runbook)[0].replace("secret_password", "v") == saved
    assert (runbook.vars, runbook.goal) == ({"secret_password": None}, "Use …")


@pytest.mark.parametrize(
    "command",
    [
        'printf "ALTER USER app PASSWORD \'%s\'" "$pw" | psql',
        'echo "password=$pw" "password=$(cat file)" "password=${pw}"',
    ],
)
def test_what_stands_for_a_secret_is_none(command):
    runbook = save(command)
    assert (commands_of(runbook), runbook.vars) == ([command], {})


@pytest.mark.parametrize("weak", ["postgres", "shop2024"])
def test_a_weak_password_is_left_alone_inside_a_path_or_a_name(weak):
    others = "ls /var/lib/@/data /srv/@ @/conf @.conf my-@ @ql"
    runbook = save("echo password=@", others, secret=weak)
    assert commands_of(runbook) == ['echo password="$secret_password"', others.replace("@", weak)]


@pytest.mark.parametrize(
    ("command", "secret", "reason"),
    [
        ("sh -c 'echo password=@'", SECRET, "inner_script"),
        ('sudo -u app bash -lc "echo password=@"', SECRET, "inner_script"),
        ("sudo -iu app echo password=@", SECRET, "inner_script"),
        ("ssh db echo password=@", SECRET, "inner_script"),
        ("sudo bash <<'E'\necho password=@\nE", SECRET, "inner_script"),
        ("cat <<E | sh\necho password=@\nE", SECRET, "inner_script"),
        ("echo $'password=@\\n'", SECRET, "escaped"),
        ("echo password='@'\\''tail9'", SECRET, "escaped"),
        ('echo "password=@\\$tail9"', SECRET, "escaped"),
        ("echo ${a:-password=@}", SECRET, "escaped"),
        ("echo password=@ '", SECRET, "escaped"),
        ("cat <<'A B'\npassword=@\nA B", SECRET, "escaped"),
        ("PGPASSWORD=@ psql -U @", "postgres", "plain_word"),
    ],
)
def test_what_no_variable_can_replace_exactly_is_refused(command, secret, reason):
    with pytest.raises(UsageError) as refused:
        save(command, secret=secret)
    phrase = refused.value.phrase
    assert phrase.code == f"runbook.secret_{reason}"
    for language in ("en", "zh"):
        message = Words(language)(phrase.code, **phrase.values)
        assert secret not in message and "tail9" not in message


WORDS = ["@", "'@'", '"@"', "'a \"@\" $b'", "\"it's '@' \\$b\"", "x='@'", "\\'@\\'", '"\\"@\\""', "$'@'", '"$#"@', "a"]
FORMS = ["printf '[%s]' {word} {word}", 'printf %s "$({command}\n)"', 'printf %s "`printf %s {word}`"']
FORMS += ['v={word}; printf %s "$v"', "{command}\n{command}", "{{ {command}\n}} | cat", "sh -c 'echo @'"]
FORMS += ["cat <<E\n {word} \\$a $(printf %s {word})\nE", "cat <<-'E'\n\t{word} `a` \\n $a\nE"]
FORMS += ['for w in {word}; do echo "$w"; done', "case {word} in @) echo same;; esac"]


def random_command(chance, depth):
    inner = random_command(chance, depth - 1) if depth else "echo @"
    return chance.choice(FORMS).format(word=chance.choice(WORDS), command=inner)


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_saved_command_does_what_the_original_did_with_any_value(shell):
    chance, compared = random.Random(shell), 0
    for _ in range(80):
        command = random_command(chance, 2)
        try:
            runbook = save("echo password=@", command)
        except UsageError:
            continue
        compared += 1
        assert SECRET not in as_yaml(runbook)
        exit_code, output = printed(shell, command.replace("@", SECRET))
        for value in (SECRET, 'it\'s "$(exit 9)" `a` * \\ b'):
            saved = printed(shell, commands_of(runbook)[1], secret_password=value)
            assert saved == (exit_code, output.replace(SECRET, value)), command
    assert compared > 40
