"""Restore the line breaks and indentation that mail archives and rendered pages take from a script.

Where a statement ends follows from the grammar. Where a comment or a block ends does not, so the result
is kept only if it compiles and uses no name before it is bound, and it says at its top that it was restored.
"""

from __future__ import annotations

import ast
import keyword
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.intake.names import names_of
from bot.intake.python import STRING, parse

NOTICE = "# The report had lost this script's layout, and whichop restored it.\n"

_TOKEN = re.compile(rf"[rRbBfF]{{0,2}}(?:{STRING})|\d[\w.]*|\w+|\n|\S", re.S)
_AFTER_COMMENT = re.compile(
    r"\n| (?=#|try: |(?:else|finally): |except[\w .]{0,40}: |from [\w.]{1,80} import |def \w{1,80}\("
    r"|class \w{1,80}[(:]"
    r"|import [\w.]{1,80} (?:as|#|import|from) |[\w.]{1,80}(?:, \w{1,40}){0,5} = "
    r"|[a-z_][\w.]{0,80}\((?!\) [a-z]+ [a-z])"
    r"|for \w{1,40}(?:, \w{1,40}){0,5} in [\w.]{1,80}[(:\[]|(?:if|with) (?:not )?[\w.]{1,80}[(:\[])"
)
_OPENERS = {"if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class"}
_INFIX = {"and", "or", "in", "is", "not", "as"}
_WHOLE_STATEMENTS = {"True", "False", "None", "pass", "break", "continue"}
_LEAVES = ("return", "raise", "continue", "break", "pass")
_CONTINUED = {
    "elif": ("if", "elif"),
    "else": ("if", "elif", "except"),
    "except": ("try", "except"),
    "finally": ("try", "except", "else"),
}
# How far ahead the end of a block is looked for. It also keeps the work linear.
_LOOKAHEAD = 4
# With more lines than this out of line, the script is not in blocks of four.
_MOST_SLIPS = 3


def restore(text: str) -> str | None:
    """The script with its layout, or None if that cannot be had with confidence."""
    if re.search(r"^[ \t]+\S", text, re.M) and text.strip().count("\n"):
        return _realigned(text)  # it has its layout, and is wrong in some other way
    source = "".join(_indented(list(_statements(text))))
    tree = parse(source)
    if not tree or names_of(tree).unknown or not _compiles(source):
        return None
    return NOTICE + source


def _realigned(text: str) -> str | None:
    """Editing a paste leaves a line one space off. Among blocks of four, only one level is that near."""
    lines = textwrap.dedent(text).split("\n")
    for _ in range(_MOST_SLIPS):
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse("\n".join(lines))
        except IndentationError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            content = lines[at].lstrip(" ")
            depth = len(lines[at]) - len(content)
            if depth % 2 == 0:
                return None
            lines[at] = " " * (4 * round(depth / 4)) + content
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
    source = "\n".join(lines)
    tree = parse(source) if source != textwrap.dedent(text) and _compiles(source) else None
    starts = (lines[node.lineno - 1] for node in ast.walk(tree) if isinstance(node, ast.stmt)) if tree else ()
    in_fours = all((len(line) - len(line.lstrip(" "))) % 4 == 0 for line in starts)
    return NOTICE + source if tree and in_fours else None


def _compiles(source: str) -> bool:
    """Stricter than parsing: it refuses a `return` that ended up outside its function."""
    try:
        compile(source, "repro.py", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _statements(text: str) -> Iterator[str]:
    """Simple statements and block headers, without comments."""
    words: list[str] = []
    start = end = depth = conditions = lambdas = 0
    at = 0
    while token := _TOKEN.search(text, at):
        word, at = token[0], token.end()
        if word == "#":
            after = _AFTER_COMMENT.search(text, at)
            at = after.start() if after else len(text)
            if depth:
                return  # nothing tells where a comment ends inside brackets
        skipped = word in "#\n"
        spaced = token.start() > end
        if words and not depth and (skipped or (spaced and _starts_anew(words, word, conditions, text, at))):
            yield text[start:end]
            words, conditions = [], 0
        if skipped:
            continue
        if not words:
            start = token.start()
        words.append(word)
        end = token.end()
        depth += (word in "([{") - (word in ")]}")
        if depth:
            continue
        conditions += (word == "if" and len(words) > 1) - (word == "else" and conditions > 0)
        lambdas += word == "lambda"
        if word == ":" and lambdas:
            lambdas -= 1
        elif word == ":" and words[0] in _OPENERS:
            yield text[start:end]
            words = []
    if words:
        yield text[start:end]


def _starts_anew(words: list[str], word: str, conditions: int, text: str, at: int) -> bool:
    last = words[-1]
    if last == "return":
        return word in _OPENERS
    if not (last[-1] in ")]}\"'" or last[-1].isalnum() or last[-1] == "_" or words[-2:] == ["import", "*"]):
        return False
    if (keyword.iskeyword(last) and last not in _WHOLE_STATEMENTS) or word in _INFIX:
        return False
    if word == "if":  # a conditional expression meets its `else` before any colon
        return not re.match(r"[^:]{1,200}? else (?!:)", text[at : at + 220])
    if word == "else":
        return not conditions
    if word == "import":
        return words[0] != "from" or "import" in words
    if word == "from":
        return words[0] != "raise"
    return word[0].isalpha() or word[0] in "_\"'" or (word == "@" and text[at : at + 1] != " ")


@dataclass
class _Suite:
    keyword: str
    names: set[str] = field(default_factory=set)  # bound by its header or in its body
    size: int = 0
    has_functions: bool = False


def _indented(statements: list[str]) -> Iterator[str]:
    blocks: list[_Suite] = []
    left = False  # the statement before this one leaves its block
    for index, statement in enumerate(statements):
        first = _first_word(statement)
        ahead = statements[index : index + _LOOKAHEAD]
        if first in _CONTINUED:
            while blocks and blocks.pop().keyword not in _CONTINUED[first]:
                pass
        elif first in ("def", "class", "@") or statement.startswith("if __name__"):
            header = next((s for s in ahead if _first_word(s) != "@"), "")
            method = blocks and blocks[0].keyword == "class" and re.match(r"def \w+\((self|cls)\b", header)
            del blocks[1 if method else 0 :]
        else:
            if left and blocks and blocks[-1].keyword != "try":
                blocks.pop()
            while blocks and blocks[-1].size and not _holds(blocks[-1], ahead):
                blocks.pop()
        if len(blocks) > 20:  # the compiler's own limit
            return
        yield "    " * len(blocks) + statement + "\n"
        for block in blocks:
            block.size += 1
            block.has_functions |= first == "def"
            block.names.update(
                re.findall(r"\w+", statement.partition(" = ")[0]) if " = " in statement else ()
            )
        left = first in _LEAVES
        if first in _OPENERS:
            bound = re.match(r"for (.*?) in |with .* as (.*)", statement)
            blocks.append(
                _Suite(first, set(re.findall(r"\w+", bound[1] or bound[2] or "")) if bound else set())
            )


def _holds(block: _Suite, ahead: list[str]) -> bool:
    """Whether a block that already has a body goes on to the next statement."""
    if block.keyword == "def":
        # A constructor has no `return` to end it.
        return (
            not block.names
            or "self" not in block.names
            or "self" in " ".join(ahead)
            or "return" in " ".join(ahead)
        )
    if block.keyword in ("try", "class"):
        return block.keyword == "try" or not block.has_functions
    if block.keyword in ("for", "while"):
        return bool(block.names & set(re.findall(r"\w+", ahead[0])))
    if block.keyword == "with":
        return False
    # A branch goes on if its `else` or its way out comes before any other block opens.
    for statement in ahead:
        first = _first_word(statement)
        if first in ("elif", "else", "except", "finally") and block.keyword in _CONTINUED[first]:
            return True
        if first in _OPENERS:
            return False
        if first in _LEAVES:
            return (
                statement is ahead[0] and block.size == 1 and (block.keyword == "except" or first != "return")
            )
    return False


def _first_word(statement: str) -> str:
    word = re.match(r"\w+|.", statement, re.S)
    return word[0] if word else ""
