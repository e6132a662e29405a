"""Worked examples, as turns of a conversation. They hold no figures, since a small model copies those."""

from collections.abc import Collection

from surefoot.models.embedded.notation import CHECKLIST, COMMAND, LIST_END, PROPOSAL

Exchange = tuple[str, str]

_DIRECT = [
    (
        "Files here:\nmail/relay.ini\nmail/queue.tmp\n\nmail/relay.ini holds:\nhost = alpha\nretry = never\n\n"
        "Set retry to always in mail/relay.ini, and get rid of the temporary file.",
        "$ sed -i 's/never/always/' mail/relay.ini",
    ),
    ("Exit code 0", "$ rm mail/queue.tmp"),
    ("Exit code 0", "Answer: I set retry to always and removed mail/queue.tmp."),
]
_JOB = (
    "Files here:\nshop/theme.cfg\nshop/draft.txt\nshop/logo.png\n\nshop/theme.cfg holds:\ncolour: red\nfont: serif\n\n"
    "Delete the draft, make the colour in shop/theme.cfg blue, then rename the logo to icon.png."
)
_CHANGES = [
    ("Delete the draft", "rm shop/draft.txt", "test ! -e shop/draft.txt"),
    ("Set the colour", "sed -i 's/red/blue/' shop/theme.cfg", "grep -q blue shop/theme.cfg"),
    ("Rename the logo", "mv shop/logo.png shop/icon.png", "test -f shop/icon.png"),
]
_SUMMARY = "Answer: I deleted the draft, set the colour and renamed the logo."
# A plan needs three steps. Without a harmless way to fill it, the model invents changes.
_SMALL_PLAN = (
    "Files here:\nmotd\n\nNobody knows whom to call. Add the line Call Ops to motd.",
    "Plan:\n1. Look\n$ ls\n2. Add the line\n$ echo 'Call Ops' >> motd\nCheck: grep -q 'Call Ops' motd\n"
    f"3. Look again\n$ ls\n{LIST_END}",
)


def _planned() -> list[Exchange]:
    plan = "".join(f"\n{n}. {title}\n$ {run}\nCheck: {check}" for n, (title, run, check) in enumerate(_CHANGES, 1))
    return [_SMALL_PLAN, (_JOB, f"Plan:{plan}\n{LIST_END}"), ("The plan has ended. Say what was done.", _SUMMARY)]


def _listed() -> list[Exchange]:
    items = "".join(f"\ntask_id {index}: {title}\nCheck: {check}" for index, (title, _, check) in enumerate(_CHANGES))
    exchanges, result = [(_JOB, f"Checklist:{items}\n{LIST_END}")], f"Created, with task_id 0 to {len(_CHANGES) - 1}."
    for index, (_, run, _) in enumerate(_CHANGES):
        exchanges += [(result, f"$ {run}"), ("Exit code 0", f"Done: task_id {index}")]
        result = f"task_id {index} is done (verified)."
    return [*exchanges, (result, _SUMMARY)]


def examples(tools: Collection[str]) -> list[Exchange]:
    if COMMAND not in tools:
        return []
    if CHECKLIST in tools:
        return _listed()
    return _DIRECT + _planned() if PROPOSAL in tools else _DIRECT
