"""Rewrites a command to run as a check, whose exit code `core.checks.result_of` reads.

`scripts/checks.sh` watches the parts as they run. It only takes notes: a line that fails stops nothing.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile
from shlex import quote

from surefoot.hosts.rewriting import Rewriting, library, writers
from surefoot.policy.shell import analyse, lines, syntax
from surefoot.policy.shell.idioms import called, calls, codes_for_no, runs_a_script, wrapper_count
from surefoot.policy.shell.statuses import can_fail, can_pass

# These act on the shell that runs them, or cannot be kept from an answer.
_IN_SHELL = re.compile(
    r"(?:command (?:-p )?)?(?:[:.]|source|(?:un)?alias|[bf]g|break|builtin|cd|pushd|popd|continue|declare|disown"
    r"|echo|eval|exec|exit|export|getopts|jobs|kill .*%.*|let|local|mapfile|printf|read(?:array|only)?|return|set"
    r"|shift|shopt|time|trap|true|typeset|ulimit|umask|unset|wait|\[\[|\(\(.*|\w+(?:\[|\+=).*)(?: |\Z)",
    re.DOTALL,
)
_TRAITS = {
    "lookup": r"command -[vV]|type",  # dash says no with 127.
    "hides": r"find .* -exec(dir)?",  # It may exit with 0 whatever its command does.
    "files": r"[ezf]?grep|z?cat|head|tail|ls|stat|find|sed|[gm]?awk|cut|sort|wc",
}
_STARTS_A_SHELL = re.compile(
    r"(?!.*\b(?:sudo(?: \S+)* -(?:\w*[is]|-login|-shell)|xargs|find|ssh) )"  # These would read the script once more.
    r"(?:(?:sudo|env|timeout|busybox|docker|podman|kubectl) (?:.* )?)?"
    r"(?:\S*/)?(?:ba|da|a)?sh(?: -\w+| pipefail)* -\w*c"
)
_JOURNALS = "/var/log/journal/*/system.journal /run/log/journal/*/system.journal"
# These give an empty answer, and no message, to a login that may not read their files.
_SILENT_ON = {
    "getent g?shadow": "/etc/shadow",
    r"journalctl(?!.* --user(?!\S))(?: .*)? -(?:\w*q\w*|-quiet)": _JOURNALS,
}
_AS_ANOTHER_USER = re.compile(r"(?:sudo|doas)(?: -\S+)* (?:-\w*u|--user)(?![ =]root\b(?!\S))")
_EXPANDS_ACTIVELY = re.compile(r"`|\$[(\[?_]|\$\{(?![a-zA-Z]\w*\})|[<>]\(|<<")
_NEGATION = re.compile(r"""(?:^|[;&|({"'\n]|\b(?:then|do|if|else)\s)\s*!\s""")


def as_check(text: str, *, required: bool = True) -> str:
    """Text for any POSIX shell. Without `required`, its lines count as they do in a plain script."""
    return "".join(check_parts(text, required))


@lru_cache(maxsize=256)
def check_parts(text: str, required: bool = True) -> tuple[str, str]:
    """The definitions, which most checks share, and what calls them. A rollout sends the same to every host."""
    try:
        check = _Check(text, required)
        code, body = check.with_free_descriptors, check.result()
    except (syntax.Unparsed, RecursionError):
        return "", f"(eval {quote(text)}); echo 'cannot tell: the check could not be parsed' >&2; exit 125"
    runner = "sf_check_in_place" if _only_calls_programs(text, check.script) else "sf_check"
    return code(library("stages") + library("checks")), f'sf_body() {{ eval {quote(body)}; }}; {runner} "$@"'


def _only_calls_programs(text: str, script: syntax.Script) -> bool:
    """One after another, with plain words, as most checks do."""
    pipelines = [pipeline for chain in script for pipeline in chain.pipelines]
    if _EXPANDS_ACTIVELY.search(text) or any(chain.background for chain in script):
        return False
    return all(len(each.stages) == 1 and _is_a_program(each.stages[0]) for each in pipelines)


def _is_a_program(command: syntax.Statement) -> bool:
    if not isinstance(command, syntax.Simple) or command.assignments or not command.words:
        return False
    texts = (word.literal or word.source for word in command.words)
    return command.words[0].literal is not None and not _IN_SHELL.match(" ".join(texts))


def _answers_instead(fallback: syntax.Pipeline, chain: syntax.Chain) -> bool:
    """Whether it is a real test, and its success makes what came before it of no account."""
    by_itself = lines.alone(*fallback.stages, negated=fallback.negated)
    earlier = (each for each in syntax.statements([chain]) if each.start < fallback.start)
    return can_fail(by_itself) and can_pass(by_itself) and not any(calls(each, "exit|return") for each in earlier)


def _looks(stage: syntax.Statement) -> Iterator[str]:
    """Where the shell or a silent program would take a denial for absence."""
    words = stage.words if isinstance(stage, syntax.Simple | syntax.Loop) else []
    wrapping = words[: wrapper_count(stage)]
    wrappers = " ".join(word.source for word in wrapping)
    paths = [("-r", each.target, "") for each in stage.redirections if each.operator == "<"]
    if _AS_ANOTHER_USER.search(wrappers):
        # Whether that user may read or write a file is a fair question, and a closed folder answers it.
        sought = [word.source for word in _sought(stage, "bcdefghkLpsSu") if _is_inert(word)]
        if sought and all(map(_is_inert, wrapping)):
            yield f"sf_look_as {stage.start} {wrappers} ls -dL -- {' '.join(sought)}"
    elif not re.search("sudo|doas", wrappers):
        paths += [("-e", word, "") for word in _sought(stage, "bcdefghkLprsSuwx")]
        yield from (f"sf_look {stage.start} -r {files}" for call, files in _SILENT_ON.items() if calls(stage, call))
    if calls(stage, "cd|pushd") and words[1:]:
        paths.append(("-e", words[-1], "/."))
    elif calls(stage, r"\.|source") and words[1:]:
        paths.append(("-r", words[1], ""))
    yield from (f"sf_look {stage.start} {test} {word.source}{end}" for test, word, end in paths if _is_inert(word))
    for word in words:
        if pattern := re.fullmatch(r"""((?:[\w./~$-]|"[\w./${}-]*")*/)?[\w.-]*[*?][\w./*?-]*""", word.source):
            ends = (slash.end() for slash in re.finditer("/", word.source) if slash.end() >= pattern.end(1))
            yield from (f"sf_look {stage.start} -r {word.source[:end]}" for end in ends)


def _sought(stage: syntax.Statement, tests: str) -> list[syntax.RawWord]:
    """The paths of a program that says nothing when it may not look. `tests` are the flags of `test` that count."""
    words = stage.words[wrapper_count(stage) + 1 :] if isinstance(stage, syntax.Simple) else []
    if calls(stage, r"test|\[\[?"):
        compared = (
            each
            for left, flag, right in zip(words, words[1:], words[2:], strict=False)
            if flag.source in ("-nt", "-ot", "-ef")
            for each in (left, right)
        )
        return [*compared, *(word for flag, word in pairwise(words) if re.fullmatch(f"-[{tests}]", flag.source))]
    operands = [word for word in words if not word.source.startswith("-")]
    if calls(stage, r"[ezf]?grep(?: .*)? -(?:\w*s\w*|-no-messages)"):
        return operands[1:][-1:]
    if calls(stage, "readlink|realpath|mountpoint|findmnt|fuser|lsof|file"):
        return operands
    return [word for word in operands if "/" in word.source] if calls(stage, "which|type|command -[vV]") else []


def _is_inert(word: syntax.RawWord) -> bool:
    """It is expanded a second time, which must do nothing."""
    return not re.match(r"[<>]\(|\(|[|&\n]", word.source) and analyse(f"echo {word.source}").read_only


class _Check(Rewriting):
    def __init__(self, text: str, required: bool) -> None:
        super().__init__(text)
        self._functions = {each.name for each in syntax.statements(self.script) if isinstance(each, syntax.Function)}
        for place in lines.places(text, self.script, lines.Surroundings(required)):
            if not place.around.background:
                self._pipeline(place)
            elif place.chain.background:  # What outlives the check must not hold up its notes.
                for stage in place.pipeline.stages:
                    self.wrap(stage.start, stage.end, "", self.with_free_descriptors(" 8>&- 9>&-"))
        if self.left_out:
            raise syntax.Unparsed

    def _pipeline(self, place: lines.PlacedPipeline) -> None:
        chain, pipeline, reader = place.chain, place.pipeline, place.pipeline.stages[-1]
        if place.counts and pipeline is chain.pipelines[0]:
            self.wrap(chain.start, chain.end, "", f"; sf_if_failed failed {chain.start} && :")
        if pipeline.joint == "||" and _answers_instead(pipeline, chain):
            self.wrap(pipeline.start, pipeline.end, "{ ", f"; sf_if_passed forget {chain.start} {pipeline.start}; }}")
        needed = place.needed and not pipeline.negated
        for writer, relay in writers(pipeline):
            note, last_word = "failed" if needed else "unsure", "grep" if calls(reader, "[ezf]?grep") else "other"
            self.wrap_writer(writer, relay=relay, then=f"sf_wrote {writer.start} {writer.end} {note} {last_word}; ")
        for stage in pipeline.stages:
            if looks := "".join(f"{each} && :; " for each in _looks(stage)):
                self.wrap(stage.start, stage.end, "{ " + looks, "; }")
            if isinstance(stage, syntax.Simple):
                self._simple(stage, place, captured=place.around.captured or stage is not reader)
            elif isinstance(stage, syntax.Loop) and lines.waits(stage):
                self._waiting(stage, needed=needed)

    def _waiting(self, loop: syntax.Loop, *, needed: bool) -> None:
        """Only its last try counts."""
        only_counts = all(calls(each, r"test|\[\[?|\(\(.*|true|:") for each in syntax.statements(loop.condition))
        retries, first, last = lines.retries(loop), loop.body[0].start, loop.body[-1].end
        if not only_counts:
            start = loop.condition[0].start
            self.wrap(start, first, f"sf_tell forget {start} {last if retries else first} && :; ")
        if retries:
            self.wrap(first, last, f"sf_tell forget {first} {last} && :; ", f"; sf_tell failed {first} 1 && :" * needed)

    def _simple(self, command: syntax.Simple, place: lines.PlacedPipeline, *, captured: bool) -> None:
        if not command.words:
            if captured and not command.assignments and command.redirections[0].operator == "<":
                self.wrap(command.start, command.end, "cat ")  # `$(< file)` reads only while it stands alone.
            return
        program, texts = command.words[0], [word.literal or word.source for word in command.words]
        if runs_a_script(command) and not self._nested(command, texts, place):
            unseen = (word.literal or word.source for word in syntax.words_of(command)[1:])
            if any(map(_NEGATION.search, unseen)):
                self.wrap(
                    command.start,
                    command.end,
                    f"{{ sf_tell unsure {command.start} 'a ! in an inner script' && :; ",
                    "; }",
                )
        if calls(command, r"eval|time|\.|source"):
            self.wrap(command.start, command.end, "{ ", f"; sf_if_failed unsure {command.start} {quote(texts[0])}; }}")
        if program.source in self._functions or _IN_SHELL.match(" ".join(texts)):
            return
        if calls(command, "find|xargs"):
            self._let_grep_speak(command.words)
        wrappers = " ".join(texts).removesuffix(called(command))
        codes = codes_for_no(command)
        traits = [*map(str, codes), *(trait for trait, pattern in _TRAITS.items() if calls(command, pattern))]
        traits += re.findall(r"\b(sudo|timeout) ", wrappers)
        traits += ["answers"] * bool(captured or codes) + ["unnamed"] * (program.literal is None)
        self.wrap(program.start, command.end, f"sf_run {command.start} ,{','.join(traits)}, ")

    def _let_grep_speak(self, words: Sequence[syntax.RawWord]) -> None:
        """Where another program names its files, only its message shows a denial."""
        after = dropwhile(lambda word: not re.fullmatch(r"[ezf]?grep", word.source), words)
        for flags in takewhile(lambda word: re.fullmatch(r"-[EFGPHhiwxvqlLsrRcon]+", word.source), [*after][1:]):
            if "s" in flags.source:
                self.replace(flags, flags.source.replace("s", "").removesuffix("-"))

    def _nested(self, command: syntax.Simple, texts: list[str], place: lines.PlacedPipeline) -> bool:
        """Makes a check of the script in `sh -c '…'`, unless a change could hang on its exit code."""
        decides_nothing = place.needed and len(place.chain.pipelines) == 1
        if "`" in self.text or not (decides_nothing or analyse(self.text).read_only):
            return False
        for index, word in enumerate(command.words):
            if word.literal and word.source[0] in "'\"" and _STARTS_A_SHELL.fullmatch(" ".join(texts[:index])):
                self.replace(word, quote(as_check(word.literal, required=place.needed and not place.pipeline.negated)))
                return True
        return False
