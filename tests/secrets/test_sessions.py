"""Named secrets in a session, on this machine."""

import random
import re
import shlex
import string

import pytest

from surefoot.api.secrets import KeptSecrets
from surefoot.core import events as ev
from surefoot.core.messages import Attachment
from surefoot.core.questions import Answer
from surefoot.core.values import UsageError
from surefoot.policy.secrets.naming import typed_secrets
from surefoot.policy.secrets.redaction import Redactor
from surefoot.policy.shell.variables import may_set
from surefoot.store.vault import Secret, Site, Vault
from tests.secrets.kit import on_disk, revealed, said, secret
from tests.support.harness import follow, propose, run, step
from tests.support.script import call
from tests.support.secrets import PLANTED, armour

ODD = 'it\'s a "b" $x \\ é;7'
WRITE = call("write_file", path="conf", content="word ${{ pw }} ${{ other }}\n")
SWAP = {"edit": {"path": "conf", "old_text": "${{ pw_old }}", "new_text": "${{ pw }}"}}
ROTATION = [secret(source="rotate"), propose({"title": "Swap", "actions": [SWAP]}, *[step("Look", "uptime")] * 2)]


def typed(value):
    return {"choice": "submit", "value": value}


async def test_an_asked_secret_reaches_only_what_names_it_also_in_a_later_process(bench):
    turns = [secret(source="ask"), WRITE, run("env > all"), run('printf %s "$pw" | tee got'), run('cat "$pw"')]
    first = await bench.start(*turns, "Done.", run("cat conf"), "Read.", permission="risky").send("Go", typed(ODD))
    await bench.restart()
    second = await bench.resume(*["allow"] * 4)
    assert (bench.work / "conf").read_text() == f"word {ODD} ${{{{ other }}}}\n" and bench.files == [
        "all",
        "conf",
        "got",
    ]
    assert (bench.work / "got").read_text() == ODD and ODD not in (bench.work / "all").read_text()
    assert (bench.work / "conf").stat().st_mode & 0o777 == 0o600
    assert "+word ${{ pw }} " in second.of(ev.Question)[0].diff
    bench.session = bench.app.create(cwd=bench.work)
    third = await bench.send("Look")
    assert "word [REDACTED-" in bench.results()[0] and "é;7" not in said(bench, first, second, third)


async def test_a_rotation_happens_once_and_its_undo_brings_the_old_value_back(bench):
    bench.start(secret(), WRITE, "Done.", permission="full")
    first, old = await bench.send(), revealed(bench)
    bench.model.add([secret(), *ROTATION[:1], *ROTATION], "Done.")
    second, new = await bench.send("Rotate", "confirm"), revealed(bench)
    assert re.fullmatch("[A-Za-z][A-Za-z0-9]{31}", new) and new != old and new in (bench.work / "conf").read_text()
    assert [each.source for each in second.of(ev.SecretNamed)] == ["rotate", "previous"]
    await bench.restart()
    third = await bench.undo()
    assert old in (bench.work / "conf").read_text() and revealed(bench) == old
    bench.model.add(ROTATION, run('printf %s "$pw" > got'), "Done.")
    fourth = await bench.send("Rotate", "discard")
    await bench.send("Use it")
    assert (bench.work / "got").read_text() == old
    assert not any(value in said(bench, first, second, third, fourth) for value in (old, new))


async def test_forget_spares_a_generated_value_and_a_later_session_keeps_it(bench):
    bench.start([secret(), secret("token", "ask")], WRITE, "Done.", permission="full")
    await bench.send("Go", typed("typed-by-hand"))
    value, vault = revealed(bench), bench.home / "secrets.db"
    bench.app.forget(bench.session.id)
    assert b"typed-by-hand" not in b"".join(path.read_bytes() for path in bench.home.glob("secrets.db*"))
    assert vault.stat().st_mode & 0o777 == 0o600
    await bench.start(secret(), run('printf %s "$pw" > got'), "Done.", permission="full").send()
    assert (bench.work / "got").read_text() == value
    assert KeptSecrets(bench.app).delete("pw") == 1
    trace = await bench.start(secret(), secret(), "Done.").send("Go", "cancel", typed(value))
    assert trace.statuses == ["denied", "ok"] and revealed(bench) == value


async def test_a_secret_is_no_name_that_a_program_acts_on_and_no_part_of_a_path(bench):
    turns = [secret("PATH"), secret("a b"), secret(), call("write_file", path="${{ pw }}", content="x")]
    trace = await bench.start(*turns, "Done.", permission="full").send()
    assert trace.statuses == ["invalid", "invalid", "ok", "refused"] and bench.files == []


async def test_nothing_runs_with_an_empty_value_in_place_of_a_missing_secret(bench):
    asked = [secret(source="ask"), secret("key", "rotate")]
    turns = [asked, run('echo "$pw" > a'), WRITE, run('echo "$key_old" > b'), "Done."]
    trace = await bench.start(*turns, permission="full").send("Go", "cancel")
    assert trace.statuses == ["denied", "ok", "failed", "failed", "failed"] and bench.files == []


async def test_a_secret_of_an_earlier_session_is_never_empty(bench):
    await bench.start([secret(), secret("smtp", "ask")], WRITE, "Done.", permission="full").send("Go", typed(ODD))
    uses = [run('echo "$pw" > a'), run('echo "$smtp"'), call("write_file", path="b", content="${{ pw_old }}")]
    trace = await bench.start(*uses, run('for pw in 1; do echo "$pw" > c; done'), "Done.", permission="full").send()
    assert trace.statuses == ["failed", "failed", "failed", "ok"] and "Call secret for" in bench.results()[0]
    check = 'grep -qF "$pw" conf'  # It holds for an empty value.
    plan = call(
        "propose_plan", steps=[step("Touch", "touch c", check="test -e c"), step("Look", check=check)], proof=check
    )
    trace = await bench.start(plan, *["Done."] * 4, permission="full").send("Go", "confirm", "abort")
    assert trace.result.verdict == "failed" and trace.plan.proof_before == "cannot_tell"
    assert bench.files == ["c", "conf"]


async def test_a_secret_whose_call_was_invalid_is_never_empty(bench):
    turn = [secret(source="prompt"), run('echo "$pw" > a')]
    trace = await bench.start(turn, "Done.", permission="full").send()
    assert trace.statuses[0] == "invalid" and bench.files == []


async def test_a_variable_that_nothing_sets_is_never_empty(bench, monkeypatch):
    monkeypatch.setenv("from_the_host", "here")
    uses = [run('echo "$db_pw" > a'), run('echo "$db_pasword" > a'), run("touch a", undo='rm "./$other"')]
    honest = run('echo "$from_the_host ${db_pw:-none} ${HOSTNAME:+x}$PAGER" > b')
    trace = await bench.start(secret("db_password"), *uses, honest, "Done.").send("Go", "allow")
    assert trace.statuses == ["ok", "failed", "failed", "failed", "ok"] and bench.files == ["b"]
    assert "db_pw). Nothing ran" in bench.results()[1] and "nearest: db_password" in bench.results()[2]
    assert (bench.work / "b").read_text() == "here none xcat\n"


async def test_a_plain_read_may_see_an_empty_variable_and_no_script_loses_a_secret(bench):
    turns = [secret(), run('echo "[$other]"'), run("""env -i sh -c 'echo "$pw" > a'"""), "Done."]
    trace = await bench.start(*turns, permission="full").send()
    assert trace.statuses == ["ok", "ok", "failed"] and "Hand it over" in bench.results()[2] and bench.files == []


async def test_a_check_with_an_unset_variable_does_not_hold_behind_another(bench):
    (bench.work / "conf").write_text("pw=x\n")
    steps = [step("Touch", "touch c", check="test -e c"), step("Look", "true", check='grep -q "pw=x$pw" conf')]
    trace = await bench.start(propose(*steps, step("More", "true")), *["Done."] * 3).send("Go", "confirm_and_allow")
    assert {each.result for each in trace.of(ev.Checked) if each.index == 1} == {"cannot_tell"}


async def test_a_secret_goes_to_no_sudo_that_would_miss_the_wrapper(bench):
    ways = ['echo | xargs /usr/bin/sudo true "$pw"', "sh -c '/bin/sudo true \"$pw\"'", 'env -i A="$pw" sudo -E true']
    trace = await bench.start(secret(), *map(run, ways), "Done.").send()
    assert trace.statuses == ["ok", *["refused"] * 3] and "write plain sudo" in bench.results()[3]


async def test_a_secret_that_only_the_host_knows_of_is_never_empty(bench):
    await bench.start(secret(), WRITE, "Done.", permission="full").send()
    KeptSecrets(bench.app).delete("pw")
    assert (await bench.start(run('echo "$pw" > a'), "Done.", permission="full").send()).statuses == ["failed"]
    assert bench.files == ["conf"]


@pytest.mark.parametrize(
    ("command", "sets"),
    [
        ("PW=$(cat f); echo $PW", True),
        ("while read -r user PW; do echo $PW; done < f", True),
        ("sudo sh -c '. /etc/app.env; echo $PW'", True),
        ("jq --arg PW 1 '$PW'", True),
        ('sudo PW="$PW" cmd', False),
        ('MY_PW=1 cmd --PW=1 "$PW"', False),
    ],
)
def test_a_commands_own_variable_is_no_secret(command, sets):
    assert may_set(command, "PW") is sets


async def test_an_older_session_asks_before_it_brings_a_retired_value_back(bench):
    await bench.start(secret(), WRITE, "Done.", permission="full").send()
    older = bench.session.id
    await bench.start(ROTATION, "Done.", permission="full").send("Rotate", "confirm")
    bench.session = bench.app.open(older)
    bench.model.add(run('echo "$pw" > a'), "Done.")
    assert (await bench.send("Go on", "deny")).statuses == ["denied"] and bench.files == ["conf"]


async def test_a_value_that_no_host_has_is_revealed_only_by_its_id(bench):
    await bench.start(secret(), "Done.").send()
    with pytest.raises(UsageError) as refusal:
        revealed(bench)
    assert len(revealed(bench, refusal.value.phrase.values["id"])) == 32


def test_a_secret_is_hidden_under_every_name_of_its_host():
    vault = Vault(None)
    vault.note_use(vault.keep(Secret(name="pw", value="Generated1", host="a")).id, Site("a", "machine", ""), ())
    vault.keep(Secret(name="smtp", value=ODD, host="a", lasting=False, session="earlier"))
    assert ODD in vault.to_hide(["alias"], "later") and vault.to_hide_on("machine") == ["Generated1"]


async def test_a_plain_word_in_an_attachment_is_hidden_only_there(bench):
    compose = Attachment(name="compose.yml", content="POSTGRES_PASSWORD: postgres\n")
    await bench.start(run("echo postgres"), "Done.").send("Look", attach=[compose])
    assert "PASSWORD: [REDACTED-" in bench.told()[0] and "postgres" in bench.results()[0]


async def test_typed_and_attached_secrets_become_named(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plainlookingwords0123")
    key = "\n".join(armour("PRIVATE" + " KEY"))
    write = call("write_file", path="f", content="${{ secret_password }} ${{ secret }}\n${{ secret_token }}")
    bench.start(write, write, "Done.")
    message = "Set the password to Tulip42rain. Yes, Tulip42rain. api_key=plainlookingwords0123"
    note = {"choice": "deny", "note": "add token=Zq81kfj3Lq0x"}
    trace = await bench.send(message, note, "allow", attach=[Attachment(name="site.pem", content=f"{key}\n")])
    assert (bench.work / "f").read_text() == f"Tulip42rain {key}\nZq81kfj3Lq0x"
    assert "to ${{ secret_password }}. Yes, ${{ secret_password }}. api_key=[RED" in bench.told(0)[0]
    assert "secret.typed" in trace.codes and "Tulip42" not in bench.session.redact(message[:32])
    everything = said(bench, trace) + repr(bench.app.sessions())
    assert not [each for each in ("Tulip42", key.split()[3], "Zq81kfj", "plainlooking") if each in everything]


DRAFT = propose(*(step(f"Step {n}", "true") for n in range(3)))


async def test_secrets_typed_into_a_draft_become_named(bench):
    write = {"write": {"path": "env", "content": "DB_PASSWORD=Fern81moss\n"}}
    edits = [
        {"title": "Use Fern81moss", "actions": [write], "check": "grep -qx 'DB_PASSWORD=Fern81moss' env"},
        {"title": "Keep it", "actions": [{"run": "echo 'token=Zq81kfj3Lq0x' > b", "undo": "rm b # once"}]},
        {"title": "Give the reporting user the password Tulip42rain today", "detail": "or api_key=Pine55cone77"},
    ]
    answer = {"choice": "confirm_and_allow", "steps": edits, "proof": 'grep -q "token=Zq81kfj3Lq0x" b'}
    trace = await bench.start(DRAFT, "Did it.", "Done.").send("Go", answer)
    assert [(bench.work / name).read_text() for name in ("env", "b")] == [
        "DB_PASSWORD=Fern81moss\n",
        "token=Zq81kfj3Lq0x\n",
    ]
    assert (trace.result.verdict, trace.plan.proof) == ("proved", 'grep -q "token=${secret_token}" b')
    assert "secret.typed" in trace.codes and any("secret_db_password, secret_token" in each for each in bench.told())
    assert not re.search("Fern81|Zq81|Tulip4|Pine55", said(bench, trace))


async def test_a_corrected_check_is_named_also_in_a_later_process(bench):
    (bench.work / "env").write_text("password=Fern81moss\n")
    plan = propose(step("Look", "true", check="test -e none"), *[step("More", "true")] * 2)
    first = await bench.start(plan, *["Done."] * 4).send("Go", "confirm")
    await bench.restart()
    asked = bench.session.state.question
    answer = Answer(id=asked.id, choice="retry", check="grep -qx password=Fern81moss env")
    second = await follow(bench.session, bench.session.resume(answer), ["allow"])
    assert (second.exit_code, second.plan.steps[0].check) == (0, 'grep -qx password="$secret_password" env')
    assert "Fern81" not in said(bench, first, second)


@pytest.mark.parametrize(
    ("check", "code"),
    [
        ("sh -c 'grep -q password=Fern81moss env'", "inner_script"),
        ("test -e env # password=Fern81moss", "escaped"),
        ("grep -q plainlookingwords0123 env", "without_name"),
    ],
)
async def test_a_typed_secret_that_no_name_can_replace_is_refused(bench, monkeypatch, check, code):
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", "plainlookingwords0123")

    def answer(asked):
        with pytest.raises(UsageError) as refusal:
            bench.session.answer(asked, "confirm", proof=check)
        assert refusal.value.phrase.code == f"secret.typed_{code}" and not re.search("Fern|plainl", str(refusal.value))
        return {"choice": "discard", "proof": check}

    trace = await bench.start(DRAFT).send("Go", answer)
    assert not trace.of(ev.SecretNamed) and not re.search("Fern81|plainlooking", said(bench, trace))


async def test_what_the_model_proposed_is_not_taken_for_typed(bench):
    plan = propose(*(step(f"Set password=Model{n}x99", f"sh -c 'echo password=Model{n}x99'") for n in range(3)))

    def send_back(asked):
        return {"choice": "confirm_and_allow", "steps": [dict(each) for each in bench.session.plan.steps]}

    trace = await bench.start(plan, "Done.").send("Go", send_back)
    assert trace.steps == ["worked"] * 3 and not trace.of(ev.SecretNamed)


async def test_rules_skills_and_facts_carry_no_secret(bench):
    (skill := bench.home / "skills/db").mkdir(parents=True)
    (bench.home / "AGENTS.md").write_text("Log in with DB_PASSWORD=Fern81moss")
    (skill / "SKILL.md").write_text("---\ndescription: token=Zq81kfj3Lq0x\n---\nThe password is Tulip42rain")
    turn = [call("load_skill", name="db"), call("remember", fact="The admin password is Pine55cone")]
    await bench.start(turn, "Done.").send()
    assert "Log in with" in bench.model.requests[0].system and "Pine55" not in bench.app.facts()[0].fact
    assert not re.search("Fern81|Zq81|Tulip4", str(bench.model.requests))


async def test_no_secret_is_named_after_the_one_before_it(bench):
    trace = await bench.start("Done.").send("Change password from Old9Pass77x to New8Pass66y")
    assert not re.search("(?i)old9pass|new8pass", said(bench, trace))


async def test_a_session_without_a_host_keeps_no_typed_secret(bench):
    trace = await bench.start("Hello.", host="none").send("Is password: Tulip42rain good?")
    assert "Tulip42" not in said(bench, trace) + on_disk(bench.home) and not (bench.home / "secrets.db").exists()


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("set the db password to Hunter2hunter2 please", ["Hunter2hunter2"]),
        ('change the password for app to "x9!kkkkk", then restart', ["x9!kkkkk"]),
        ("create user app with password s3cretPass99.", ["s3cretPass99"]),
        ("把密码改成Abc123456，然后重启", ["Abc123456"]),
        ('the password is "correct horse 9 battery"', ["correct horse 9 battery"]),
        ("Use this API key for Stripe: 9fK2mQ7xLp4Zr8Tn1Vb6", ["9fK2mQ7xLp4Zr8Tn1Vb6"]),
        ("Change password from Old9Pass77x to New8Pass66y", ["Old9Pass77x", "New8Pass66y"]),
        ("把密码从Old9Pass77x改成New8Pass66y", ["Old9Pass77x", "New8Pass66y"]),
        ('the token error is "HTTP 401 Unauthorized"; move the secret from web01 to web02', []),
        ("set password encryption to scram-sha-256", []),
        ("copy the token file to /etc/app/t0ken1 and the secret to backup01", []),
        ("the password is in DB_PASSWORD2, the token is expired, and password is ${{ pw1 }}", []),
        ("move the password store to db1.example.com", []),
    ],
)
def test_secrets_in_prose(text, found):
    assert [text[start:end] for start, end in typed_secrets(text, Redactor(b"", tuple))] == found


def test_no_planted_secret_is_left_outside_the_typed_ones():
    for kind, text, value in PLANTED:
        for start, end in reversed(typed_secrets(text, Redactor(b"", tuple))):
            text = text[:start] + text[end:]
        assert value not in text, kind


def test_a_masked_backup_comes_back_byte_for_byte():
    vault, chance = Vault(None), random.Random(15)
    for _ in range(200):
        values = ["".join(chance.choices("ab-é" + string.punctuation, k=chance.randint(6, 9))) for _ in range(3)]
        values.append(shlex.quote(values[0]))
        content = b"".join(chance.choice([chance.randbytes(3), *map(str.encode, values)]) for _ in range(8))
        masked = vault.masked(content, values, "session")
        assert vault.unmasked(masked) == content and not any(value.encode() in masked for value in values)
