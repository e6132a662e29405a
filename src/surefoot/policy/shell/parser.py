"""Turns tree-sitter's tree into `syntax`, accounting for every character of the source."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from surefoot.policy.shell.lexer import Lexer
from surefoot.policy.shell.syntax import (
    Branches,
    Chain,
    Function,
    Group,
    Loop,
    Pipeline,
    RawWord,
    Redirection,
    Script,
    Simple,
    Statement,
    Text,
    Unparsed,
)

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# These are flattened and regrouped here, because tree-sitter gets the reach of redirections and `!` wrong.
_STRUCTURE = re.compile(
    r"program|list|pipeline|negated_command|heredoc_redirect|subshell|do_group|el(if|se)_clause|case_item"
    r"|function_definition|(redirected|compound|if|for|while|case)_statement"
)
_KEYWORD = re.compile(r"if|then|elif|else|fi|for|in|while|until|do|done|case|esac|function|[{}!]")
_OPERATORS = frozenset({"&&", "||", "|", "|&", ";", "&", ";;", "(", ")"})
_GAP = re.compile(r"(?:[ \t\n]|\\\n)*+")
_MOST_HERE_DOCUMENTS = 64
_MOST_EXPANSIONS = 200
_LONGEST_REMEMBERED = 1000


@dataclass
class _Token:
    kind: str  # A keyword or operator, "text", "body" (ends a here-document), or "\n".
    start: int
    end: int


@cache
def _language() -> Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse(source: str) -> Script:
    """The result is shared, so nobody may change it: a rollout judges the same text for every host."""
    return _parse(source) if len(source) <= _LONGEST_REMEMBERED else _parse.__wrapped__(source)


@lru_cache(maxsize=256)
def _parse(source: str) -> Script:
    from tree_sitter import Parser

    # The grammar has little room for here-documents, and reads a line of one again for each `$` in it.
    crowded = "<<" in source and any(line.count("$") > _MOST_EXPANSIONS for line in source.split("\n"))
    if crowded or source.count("<<") > _MOST_HERE_DOCUMENTS:
        raise Unparsed
    # One byte for each character keeps offsets equal, and leaves only the shell's own blanks blank.
    # The grammar trips over `<<<` after another redirection; the lexer still sees it.
    plain = re.sub(r"[^\t\n -~]", ".", source).replace("<<<", "<  ")
    root = Parser(_language()).parse(plain.encode() + b"\n").root_node
    if root.has_error:
        raise Unparsed
    substitutions = {}
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in ("command_substitution", "process_substitution"):
            substitutions[node.children[0].end_byte - 2] = node
        waiting += node.children
    return _Reader(source, substitutions, [root], 0, len(source)).whole()


def _leaves(nodes: list[Node]) -> Iterator[_Token]:
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        kind = node.type
        if _STRUCTURE.fullmatch(kind):
            waiting += node.children[::-1]
        elif kind == "heredoc_end":
            yield _Token("body", node.start_byte, node.end_byte)
        elif kind != "heredoc_body":
            bare = kind == "comment" or kind in _OPERATORS or _KEYWORD.fullmatch(kind)
            yield _Token(kind if bare else "text", node.start_byte, node.end_byte)


def _tokens(source: str, leaves: Iterable[_Token], at: int, end: int) -> deque[_Token]:
    """Joins neighbouring text, and makes a token of each line end."""
    tokens: deque[_Token] = deque()
    for leaf in (*leaves, _Token("end", end, end)):
        if leaf.kind == "body":
            blank, newline, _ = source[at : leaf.start].partition("\n")
            if blank.strip(" \t") or not newline:
                raise Unparsed
            tokens.append(_Token("body", at + len(blank) + 1, leaf.end))
            at = leaf.end
            continue
        if leaf.start < at or not _GAP.fullmatch(source, at, leaf.start):
            raise Unparsed
        gap = source[at : leaf.start].replace("\\\n", "")
        if "\n" in gap:
            tokens.append(_Token("\n", at, at))
        previous = tokens[-1].kind if tokens else "\n"
        is_word = leaf.kind not in _OPERATORS and leaf.kind != "end"
        touches = not gap and previous != "\n" and previous not in _OPERATORS and is_word
        if leaf.kind == previous == "text":
            tokens[-1].end = leaf.end
        elif touches or (leaf.kind == "comment" and (previous == ")" and not gap)):
            raise Unparsed  # The shell would see one word.
        elif leaf.kind != "comment":
            tokens.append(leaf)
        elif "\n" in source[leaf.start : leaf.end] or source[leaf.end : leaf.end + 1] not in ("\n", ""):
            raise Unparsed
        at = leaf.end
    return tokens


class _Reader:
    def __init__(self, source: str, substitutions: dict[int, Node], nodes: list[Node], start: int, end: int) -> None:
        self._source = source
        self._substitutions = substitutions
        self._tokens = _tokens(source, _leaves(nodes), start, end)
        self._here: Redirection | None = None

    def whole(self) -> Script:
        script = self._script()
        self._expect("end")
        if self._here:
            raise Unparsed
        return script

    def _take(self, *kinds: str) -> _Token | None:
        return self._tokens.popleft() if self._tokens[0].kind in kinds else None

    def _expect(self, kind: str) -> _Token:
        if token := self._take(kind):
            return token
        raise Unparsed

    def _line_ends(self) -> bool:
        found = False
        while token := self._take("\n", "body"):
            found = True
            if (token.kind == "body") != (self._here is not None):
                raise Unparsed
            if self._here:
                self._here.target, self._here = self._here_document(self._here, token), None
        return found

    def _script(self, closer: str = "") -> Script:
        script = []
        self._line_ends()
        while self._tokens[0].kind not in (
            "end",
            ")",
            "}",
            ";;",
            "then",
            "elif",
            "else",
            "fi",
            "do",
            "done",
            "esac",
        ):
            chain = Chain([self._pipeline("")])
            while joint := self._take("&&", "||"):
                self._line_ends()
                chain.pipelines.append(self._pipeline(joint.kind))
            script.append(chain)
            separator = self._take(";", "&")
            chain.background = separator is not None and separator.kind == "&"
            if not (self._line_ends() or separator):
                if self._tokens[0].kind not in ("end", ")", ";;") and isinstance(
                    chain.pipelines[-1].stages[-1], Simple
                ):
                    raise Unparsed  # To the shell, this keyword is one more argument.
                break
        if closer:
            self._expect(closer)
        return script

    def _pipeline(self, joint: str) -> Pipeline:
        pipeline = Pipeline(joint, self._take("!") is not None, [self._command()])
        while pipe := self._take("|", "|&"):
            if pipe.kind == "|&":
                pipeline.stages[-1].redirections.append(Redirection(">&", RawWord("1", (Text("1", False),)), "2"))
            self._line_ends()
            pipeline.stages.append(self._command())
        return pipeline

    def _command(self) -> Statement:
        if self._take("function") or (self._tokens[0].kind == "text" and self._tokens[1].kind == "("):
            return self._function()
        if self._tokens[0].kind == "text":
            return self._simple()
        command = self._compound()
        if self._tokens[0].kind == "text":
            rest = self._simple()
            if rest.words or rest.assignments:
                raise Unparsed
            command.redirections = rest.redirections
        return command

    def _compound(self) -> Statement:
        if self._take("("):
            if self._tokens[0].kind == "(":
                raise Unparsed  # Arithmetic to bash, two subshells to dash.
            return Group(self._script(")"), subshell=True)
        if self._take("{"):
            return Group(self._script("}"), subshell=False)
        if self._take("while", "until"):
            condition = self._script("do")
            return Loop(self._script("done"), condition)
        if self._take("for"):
            return self._for()
        if self._take("case"):
            return self._case()
        self._expect("if")
        arms = [(self._script("then"), self._script())]
        while self._take("elif"):
            arms.append((self._script("then"), self._script()))
        if otherwise := self._take("else"):
            arms.append(([], self._script()))
        self._expect("fi")
        return Branches(arms, exhaustive=otherwise is not None)

    def _function(self) -> Function:
        self._expect("text")
        if self._take("("):
            self._expect(")")
        self._line_ends()
        return Function([Chain([Pipeline("", stages=[self._command()])])])

    def _for(self) -> Loop:
        name = self._expect("text")
        self._expect("in")
        words = self._words()
        self._take(";")
        self._line_ends()
        self._expect("do")
        return Loop(self._script("done"), name=self._source[name.start : name.end], words=words)

    def _case(self) -> Branches:
        case = Branches([], exhaustive=False, words=self._words())
        self._line_ends()
        self._expect("in")
        self._line_ends()
        while not self._take("esac"):
            self._take("(")
            case.words += self._words()
            while self._take("|"):
                case.words += self._words()
            self._expect(")")
            case.exhaustive |= case.words[-1].source == "*"
            case.arms.append(([], self._script()))
            self._take(";;")
            self._line_ends()
        return case

    def _lexer(self, start: int, end: int) -> Lexer:
        return Lexer(self._source, start, end, self._nested, parse)

    def _words(self) -> list[RawWord]:
        token = self._expect("text")
        return self._lexer(token.start, token.end).words()

    def _simple(self) -> Simple:
        token = self._expect("text")
        command = self._lexer(token.start, token.end).command()
        for redirection in command.redirections:
            if redirection.operator in ("<<", "<<-"):
                if self._here:
                    raise Unparsed
                self._here = redirection
        return command

    def _nested(self, start: int) -> tuple[Script, int]:
        node = self._substitutions.get(start)
        if node is None or self._source[node.end_byte - 1 : node.end_byte] != ")":
            raise Unparsed
        reader = _Reader(self._source, self._substitutions, node.children[1:-1], start + 2, node.end_byte - 1)
        return reader.whole(), node.end_byte

    def _here_document(self, redirection: Redirection, token: _Token) -> RawWord:
        delimiter = redirection.target.literal
        if not delimiter or "\n" in redirection.target.source:
            raise Unparsed
        indent = r"\t*" if redirection.operator == "<<-" else ""
        last = re.compile(rf"(?m)^{indent}{re.escape(delimiter)}$").search(self._source, token.start)
        if not last or last.end() != token.end:
            raise Unparsed
        body = self._source[token.start : last.start()]
        if delimiter != redirection.target.source:
            return RawWord(body, (Text(body, True),))
        if re.search(rf"\\\n(?:\Z|\t*[{re.escape(delimiter)}]*\\?$)", body, re.MULTILINE):
            raise Unparsed  # Joined lines could make or unmake the delimiter.
        return RawWord(body, self._lexer(token.start, last.start()).here_document())
