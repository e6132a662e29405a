"""Accounts go back through `usermod` and its kin, and crontabs and kernel settings through their own programs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from shlex import join, quote

from surefoot.policy.undo.model import Course, Deed, Present, Stage, last_seal
from surefoot.policy.undo.packages import changed_packages

Row = tuple[str, ...]
_OF_GROUPS = ("group", "member")
_USER_FLAGS = {1: "-u", 2: "-g", 3: "-c", 4: "-d", 5: "-s"}
_AGE_FLAGS = {1: "-d", 2: "-m", 3: "-M", 4: "-W", 5: "-I", 6: "-E"}


@dataclass
class Fact:
    """One thing as it was before the first deed that changed it, and after the last."""

    before: Row | None
    after: Row | None
    deeds: list[Deed]
    doubtful: bool = False


def read_accounts(listing: str) -> dict[tuple[str, str], Row]:
    """Each membership is a row of its own, named `USER GROUP`."""
    rows: dict[tuple[str, str], Row] = {}
    for table, name, *fields in (line.split(":") for line in listing.splitlines() if line.count(":") >= 4):
        if table == "group":
            rows |= {("member", f"{user} {name}"): () for user in fields.pop().split(",") if user}
        rows[table, name] = tuple(fields)
    return rows


def listings(deeds: Sequence[Deed]) -> dict[str, str]:
    is_concerned = any(deed.part("accounts") for deed in deeds)
    return {"account_use": join(["list_account_use", last_seal(deeds)])} if is_concerned else {}


def _named_since(how: str, present: Present, own_files: Collection[str]) -> set[str]:
    found = re.findall(rf"^{how} (\S+) (.*)", present.parts.get("account_use", ""), re.MULTILINE)
    return {name for name, file in found if file not in own_files}


def plan_accounts(course: Course, deeds: Sequence[Deed], present: Present, own_files: Collection[str]) -> None:
    runs, admits = (_named_since(how, present, own_files) for how in ("runs", "admits"))
    facts: dict[tuple[str, str], Fact] = {}
    for deed in deeds:
        before, after = map(read_accounts, deed.part("accounts") or ("", ""))
        for key in sorted({key for key, _ in before.items() ^ after.items()}):
            is_named = key[1].partition(" ")[0] in deed.footprint.words
            if not any(changed_packages(deed)) or (is_named and key in before) or (is_named and key[0] == "member"):
                fact = facts.setdefault(key, Fact(before.get(key), None, []))
                fact.after, fact.deeds = after.get(key), [*fact.deeds, deed]
                fact.doubtful |= deed.is_doubtful(is_named or not deed.footprint.is_script)
    now = read_accounts(present.parts.get("accounts", ""))
    due = {key: fact for key, fact in facts.items() if now and now.get(key) != fact.before}
    by_name = defaultdict(list)
    for (table, name), fact in due.items():
        by_name[name.partition(" ")[0]].append((table, name, fact))
    for account, rows in by_name.items():
        involved = sorted({deed for _, _, fact in rows for deed in fact.deeds}, key=lambda deed: deed.position)
        joined = any(key[0] == "member" and account in key[1].split() and key not in facts for key in now)
        is_new = any(table != "member" and fact.before is None for table, _, fact in rows)
        leaves = {name.split()[-1] for table, name, fact in rows if table in _OF_GROUPS and fact.before is None}
        homes = [fact.after[4] for table, _, fact in rows if table == "passwd" and fact.after and not fact.before]
        course.homes |= dict.fromkeys(homes, True)
        if is_new and account in runs:
            course.conflict(involved, "account_in_use", account)
        elif groups := leaves & admits:
            course.conflict(involved, "group_in_use", min(groups))
        elif (is_new and joined) or any(now.get((table, name)) != fact.after for table, name, fact in rows):
            course.conflict(involved, "account_changed", account)
        elif commands := [text for _, text in sorted(each for row in rows for each in _commands(*row))]:
            command = " && ".join(involved[0].prefix + each for each in commands)
            doubtful = any(fact.doubtful for _, _, fact in rows)
            kind = "group" if all(table == "group" for table, _, _ in rows) else "account"
            what = f"{'remove' if is_new else 'restore'}_{kind}"
            course.run(Stage.SETTINGS, involved, command, what, account, doubtful=doubtful)
            course.homes |= dict.fromkeys(homes, False)


def _commands(table: str, name: str, fact: Fact) -> Iterator[tuple[int, str]]:
    """Each with its place in the order."""
    before, after = fact.before, fact.after
    if table == "member":
        yield 3, join(["gpasswd", "-d" if before is None else "-a", *name.split()])
    elif before is None and table != "shadow":
        # `userdel` may already have taken the user's own group along.
        drop = join(["sh", "-c", '! getent group "$0" >/dev/null || groupdel "$0"', name])
        yield (4, join(["userdel", name])) if table == "passwd" else (5, drop)
    elif before and table == "group":
        yield 0, join(["groupmod" if after else "groupadd", "-g", before[1], name])
    elif before and table == "passwd":
        yield 1, join([*(["usermod"] if after else ["useradd", "-M", "-N"]), *_flags(_USER_FLAGS, fact), name])
    elif before and (image := fact.deeds[0].image):
        # The hash stays on the host, and out of every command line.
        script = 'awk -F: -v n="$0" \'$1 == "shadow" && $2 == n { print n ":" $3 }\' "$1" | chpasswd -e'
        yield 2, join(["sh", "-c", script, name, f"{image.folder}/accounts.before"])
        yield (
            3,
            join(["chage", *(word for at, flag in _AGE_FLAGS.items() for word in (flag, before[at] or "-1")), name]),
        )


def _flags(flags: dict[int, str], fact: Fact) -> list[str]:
    before, after = fact.before or (), fact.after
    return [word for at, flag in flags.items() if not after or after[at] != before[at] for word in (flag, before[at])]


def dial_part(dial: tuple[str, str]) -> str:
    return f"{dial[0]}-{dial[1].encode().hex()}"


def plan_dials(course: Course, deeds: Sequence[Deed], present: Present) -> None:
    for dial in dict.fromkeys(dial for deed in deeds for dial in deed.footprint.dials):
        (program, name), part = dial, dial_part(dial)
        turns = [(deed, *both) for deed in deeds if (both := deed.part(part)) and both[0] != both[1]]
        if not turns or present.parts.get(part) == turns[0][1]:
            continue
        (first, before, _), involved, shown = turns[0], [deed for deed, _, _ in turns], f"{program} {name}".strip()
        if [after for _, _, after in turns] != [*(old for _, old, _ in turns[1:]), present.parts.get(part)]:
            course.conflict(involved, "changed_since", shown)
            continue
        assert first.image
        crontab = f"{first.prefix}crontab -u {quote(name)}" if name else "crontab"
        if program == "sysctl":
            command = first.prefix + join(["sysctl", "-w", f"{name}={before.strip()}"])
        elif before:
            kept = quote(f"{first.image.folder}/{part}.before")
            command = f"""kept=$({first.prefix}cat {kept}) && printf '%s\\n' "$kept" | {crontab} -"""
        else:
            command = f"{crontab} -r"
        course.run(Stage.SETTINGS, involved, command, "restore", shown, doubtful=first.is_doubtful(True))
