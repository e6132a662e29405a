"""The one shell parser: POSIX sh, and what people commonly add from bash.

Commands are proved and rewritten from this tree, so it must be exact. General grammars are made for editors,
and misread here-documents, backticks and `!`.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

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

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
_OPERATOR = r"&&|\|[|&]?|;;&?|;&?|&(?!>|\\\n)|[()\n]"  # Across a continued line, `&` could be half of `&>`.
_KEYWORD = r"if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function|coproc|[{}!]"
_TOKEN = re.compile(rf"{_OPERATOR}|(?:{_KEYWORD}|in)(?=(?:\\\n)*+(?:[ \t\n;&|()]|[<>](?!\()|\Z))")
_CLOSERS = ("", ")", "}", ";;", ";&", ";;&", "then", "elif", "else", "fi", "do", "done", "esac")
_REDIRECTION = re.compile(r"([0-9]?)(<<<|<<-|<<|<&|<>|<(?!\()|>>|>&|>\||>(?!\())|(&>>?)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=", re.ASCII)
_IN_TEST = re.compile(r"&&|\|\||[()|\n]")
_LONGEST_REMEMBERED = 1000


def parse(source: str, *, lenient: bool = False) -> Script:
    """The result is shared, so nobody may change it: a rollout judges the same text for every host.

    A lenient parse reads as bash does where shells disagree, and leaves some words `Unread`. It proves nothing.
    """
    return (_parse if len(source) <= _LONGEST_REMEMBERED else _parse.__wrapped__)(source, lenient)


@lru_cache(maxsize=256)
def _parse(source: str, lenient: bool) -> Script:
    try:
        return _Parser(source, 0, len(source), lenient).whole("")
    except RecursionError:
        raise Unparsed from None


@dataclass
class _Parser(Lexer):
    _pending: list[Redirection] = field(default_factory=list)  # Here-documents that begin on the next line.
    _nested: bool = False  # Inside `$(…)`.
    _last: int = 0  # Where the last word or token ended.
    _closed: int | None = None  # Where a block first ended while a here-document was waiting.

    def whole(self, closer: str) -> Script:
        script = self._script(may_be_empty=True)
        self._expect(closer)
        if self._pending:
            raise Unparsed
        return script

    def _substitution(self) -> Script:
        inner = _Parser(self.source, self.at, self.end, self.lenient, _nested=True)
        script = inner.whole(")")
        text, self.at = self.source[self.at : inner.at], inner.at
        # Shells differ on where a waiting here-document begins, and a continued line can make `$((`.
        if (self._pending and "\n" in text) or re.match(r"(\\\n)+\(", text):
            raise Unparsed
        return script

    def _script_between(self, start: int, end: int) -> Script:
        return _Parser(self.source, start, end, self.lenient).whole("")

    def _peek(self) -> str | None:
        """The operator or keyword that comes next: nothing at the end, and `None` for a plain word."""
        self._take(_BLANKS)
        token = _TOKEN.match(self.source, self.at, self.end)
        return token[0] if token else "" if self.at >= self.end else None

    def _accept(self, *tokens: str) -> str | None:
        token = self._peek()
        if token is None or token not in tokens:
            return None
        self._last = self.at = self.at + len(token)
        return token

    def _expect(self, token: str) -> None:
        if self._accept(token) is None:
            raise Unparsed

    def _word_ahead(self) -> bool:
        token = self._peek()
        return token is None or token.isalpha() or token in ("{", "}", "!")

    def _next_word(self) -> RawWord:
        self._peek()
        word = self._word()
        self._last = self.at
        return word

    def _line_ends(self) -> bool:
        found = False
        while self._accept("\n"):
            found = True
            if self._closed is not None and "\n" in self.source[self._closed : self.at - 1]:
                raise Unparsed  # Older bash has taken the next line for the text, even one inside quotes.
            self._closed = None
            while self._pending:
                self._here_document(self._pending.pop(0))
        return found

    def _script(self, closer: str = "", *, may_be_empty: bool = False) -> Script:
        script = []
        self._line_ends()
        while self._peek() not in _CLOSERS:
            chain = Chain([self._pipeline("")])
            while joint := self._accept("&&", "||"):
                self._line_ends()
                chain.pipelines.append(self._pipeline(joint))
            script.append(chain)
            separator = self._accept(";", "&")
            chain.background = separator == "&"
            if not (self._line_ends() or separator):
                break
        if not (script or may_be_empty):
            raise Unparsed
        if self._pending and self._closed is None:
            self._closed = self.at
        if closer:
            self._expect(closer)
        return script

    def _pipeline(self, joint: str) -> Pipeline:
        self._peek()
        pipeline = Pipeline(joint, start=self.at, negated=self._accept("!") is not None)
        pipeline.stages.append(self._statement())
        while pipe := self._accept("|", "|&"):
            if pipe == "|&":
                pipeline.stages[-1].redirections.append(Redirection(">&", RawWord("1", (Text("1", False),)), "2"))
            self._line_ends()
            pipeline.stages.append(self._statement())
        return pipeline

    def _statement(self) -> Statement:
        is_simple, start = self._peek() is None, self.at
        statement = self._simple() if is_simple else self._compound()
        while self._redirection(statement):
            pass
        statement.start, statement.end = start, self._last
        return statement

    def _redirection(self, statement: Statement) -> bool:
        if self._peek() is not None or not (operator := self._take(_REDIRECTION)):
            return False
        redirection = Redirection(operator[2] or operator[3], self._next_word(), operator[1] or "")
        statement.redirections.append(redirection)
        if redirection.operator in ("<<", "<<-"):
            self._pending.append(redirection)
        return True

    def _simple(self) -> Statement:
        command = Simple()
        while self._word_ahead():
            if self._redirection(command):
                continue
            if command.redirections and command.redirections[-1].operator.startswith("&"):
                self._doubt()  # To dash, `a &>file b` is two commands.
            if not command.words and (name := self._take(_ASSIGNMENT)):
                command.assignments.append((name[1], self._or_array(self._word(may_be_empty=True))))
                continue
            command.words.append(word := self._or_array(self._word()))
            # Before a redirection, bash takes `{name}` for a variable and `12` for a descriptor.
            if self._ahead("<", ">") and re.search(r"\}$|^\d+$", word.source.replace("\\\n", "")):
                self._doubt()
            if len(command.words) == 1:
                if re.fullmatch(_KEYWORD, word.source.replace("\\\n", "")):
                    raise Unparsed
                if word.source == "[[":
                    self._test(command)
                elif not (command.assignments or command.redirections) and self._accept("("):
                    self._expect(")")
                    return self._function(word)
        return command

    def _or_array(self, word: RawWord) -> RawWord:
        if self._ahead("(") and self.source[self.at - 1] == "=":
            rest = self._unread("()")
            word = RawWord(word.source + rest.source, (*word.parts, rest), word.start)
        self._last = self.at
        return word

    def _test(self, command: Simple) -> None:
        """To dash, `[[` is a program like any other, so its redirections are taken for real."""
        while command.words[-1].source != "]]":
            self._peek()
            if operator := self._take(_IN_TEST):
                if operator[0] not in ("&&", "||") or command.assignments or command.redirections:
                    self._doubt()
                command.words.append(RawWord(operator[0], (Text(operator[0], True),), operator.start()))
            elif not self._redirection(command):
                command.words.append(self._next_word())

    def _function(self, name: RawWord) -> Function:
        self._line_ends()
        body = self._statement()
        if isinstance(body, Simple):
            raise Unparsed
        return Function(name.source, [Chain([Pipeline("", stages=[body], start=body.start)])])

    def _compound(self) -> Statement:
        if self._ahead("(("):
            return Simple(words=[self._arithmetic_command()])
        match self._accept("(", "{", "while", "until", "for", "case", "if", "function"):
            case "(":
                if self._peek() == "(":
                    self._doubt()  # With a continued line between them, this is arithmetic to bash.
                return Group(self._script(")"), subshell=True)
            case "{":
                return Group(self._script("}"), subshell=False)
            case "while" | "until":
                condition = self._script("do")
                return Loop(self._script("done"), condition)
            case "for":
                return self._for()
            case "case":
                return self._case()
            case "if":
                return self._if()
            case "function":
                name = self._next_word()
                if self._accept("("):
                    self._expect(")")
                return self._function(name)
        raise Unparsed

    def _arithmetic_command(self) -> RawWord:
        """To dash, `((…))` is two subshells."""
        start, unread = self.at, self._unread("()")
        self._last = self.at
        return RawWord(unread.source, (unread,), start)

    def _if(self) -> Branches:
        arms = [(self._script("then"), self._script())]
        while self._accept("elif"):
            arms.append((self._script("then"), self._script()))
        if otherwise := self._accept("else"):
            arms.append(([], self._script()))
        self._expect("fi")
        return Branches(arms, exhaustive=otherwise is not None)

    def _for(self) -> Loop:
        name, words = "", []
        if self._peek() == "(":
            words.append(self._arithmetic_command())
        else:
            name = self._next_word().source
            self._line_ends()
            if self._accept("in"):
                while self._word_ahead():
                    words.append(self._next_word())
        self._accept(";")
        self._line_ends()
        self._expect("do")
        return Loop(self._script("done"), name=name, words=words)

    def _case(self) -> Branches:
        case = Branches([], exhaustive=False, words=[self._next_word()])
        self._line_ends()
        self._expect("in")
        self._line_ends()
        while not self._accept("esac"):
            self._accept("(")
            case.words.append(self._next_word())
            while self._accept("|"):
                case.words.append(self._next_word())
            self._expect(")")
            case.exhaustive |= case.words[-1].source == "*"
            case.arms.append(([], self._script(may_be_empty=True)))
            if self._accept(";&", ";;&"):
                self._doubt()
            elif self._peek() != "esac":
                self._expect(";;")
            self._line_ends()
        return case

    def _here_document(self, redirection: Redirection) -> None:
        redirection.delimiter = written = redirection.target
        if not written.literal or re.search(r"[\n$]", written.source):
            raise Unparsed
        delimiter = r"\t*" * (redirection.operator == "<<-") + re.escape(written.literal)
        last = re.compile(rf"(?m)^{delimiter}(?:\n|\Z)").search(self.source, self.at, self.end)
        if not last:
            raise Unparsed
        start, body, self.at = self.at, self.source[self.at : last.start()], last.end()
        if self._nested and re.search(rf"(?m)^{delimiter}.*\)", body + body.replace("\\\n", "")):
            raise Unparsed  # bash ends the text, and the substitution, at such a line.
        if written.literal != written.source:
            redirection.target = RawWord(body, (Text(body, True, start),), start)
            return
        if re.search(rf"\\\n(?:\Z|\t*[{re.escape(written.literal)}]*\\?$)", body, re.MULTILINE):
            raise Unparsed  # Joined lines could make or unmake the delimiter.
        redirection.target = RawWord(body, _Parser(self.source, start, last.start(), self.lenient)._here_text(), start)
