"""Keeps `pipefail` from counting SIGPIPE as a failure.

In `big | head -1 && next`, `big` dies of SIGPIPE and the shell would skip `next`. No option or trap
changes that inside a condition, so each stage that writes to a pipe is run through a small function.
"""

from collections.abc import Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

FUNCTION = """_stage() { trap '[ $? != 141 ] || exit 0' EXIT; ("$@"); }"""
COMPOUND = {
    "c_style_for_statement",
    "case_statement",
    "compound_statement",
    "for_statement",
    "if_statement",
    "subshell",
    "while_statement",
}
KEYWORDS = {b"time", b"coproc", b"!"}


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _writer(stage: Node) -> Node:
    """The parser may hang `a && b 2>&1` before a pipe as one node, of which only `b` writes to it."""
    while True:
        if stage.type == "redirected_statement" and (body := stage.child_by_field_name("body")):
            stage = body
        elif stage.type in ("list", "negated_command", "pipeline"):
            stage = stage.named_children[-1]
        else:
            return stage


def _insertions(root: Node) -> Iterator[tuple[int, bytes]]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.named_children
        if node.type != "pipeline":
            continue
        for stage, following in zip(node.children, node.children[1:], strict=False):
            if following.type not in ("|", "|&"):
                continue
            writer = _writer(stage)
            name = writer.child_by_field_name("name")
            if writer.type == "command" and name and name.text not in KEYWORDS:
                yield name.start_byte, b"_stage "
            elif writer.type in COMPOUND:
                yield writer.start_byte, b"{ _stage :; ( "
                yield writer.end_byte, b" ); }"


def forgive_sigpipe(text: str) -> str:
    """Text that does not parse is left as it is."""
    source = text.encode(errors="surrogatepass")
    root = _parser().parse(source).root_node
    if root.has_error:
        return text
    pieces, done = [], 0
    for at, addition in sorted(_insertions(root), key=lambda insertion: insertion[0]):
        pieces += [source[done:at], addition]
        done = at
    return b"".join([*pieces, source[done:]]).decode(errors="surrogatepass")
