"""Worked examples, as turns of a conversation. They hold no figures, since a small model copies those."""

from collections.abc import Collection

from surefoot.models.embedded.notation import CHECKLIST, COMMAND, PROPOSAL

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
    "Files here:\nshop/theme.cfg\nshop/draft.txt\n\nshop/theme.cfg holds:\ncolour: red\nfont: serif\n\n"
    "The shop should be blue. Change shop/theme.cfg, and delete the draft."
)
_CHANGES = [
    ("Set the colour to blue", "sed -i 's/red/blue/' shop/theme.cfg", "grep -q blue shop/theme.cfg"),
    ("Delete the draft", "rm shop/draft.txt", "test ! -e shop/draft.txt"),
]
# A plan needs three steps. Without a harmless way to fill it, the model invents changes.
_FILLER = ("Show the result", "ls", "test -d .")
_SUMMARY = "Answer: I made the shop blue and deleted the draft."


def _planned() -> list[Exchange]:
    steps = enumerate([*_CHANGES, _FILLER], 1)
    plan = "".join(f"\n{number}. {title}\n$ {run}\nCheck: {check}" for number, (title, run, check) in steps)
    return [
        (f"{_JOB}\n\nThe user wants to review a plan first.", f"Plan:{plan}"),
        ("The plan has ended. Say what was done.", _SUMMARY),
    ]


def _listed() -> list[Exchange]:
    items = "".join(f"\ntask_id {index}: {title}\nCheck: {check}" for index, (title, _, check) in enumerate(_CHANGES))
    exchanges, result = [(_JOB, f"Checklist:{items}")], f"Created, with task_id 0 to {len(_CHANGES) - 1}."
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
