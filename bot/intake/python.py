"""Find the Python in pasted text: among prose and logs, behind prompts, or inside a shell command."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple

from bot.intake.text import plain
from runners.guest.capture import CUT_OFF


class Stretch(NamedTuple):
    kind: Literal["python", "broken", "other"]
    text: str
    name: str | None = None  # of the file that it is written to


IMPORT = re.compile(r"^[ \t]*(import [\w.]+ *($|,|as |;|#)|from [\w.]+ import [\w(*])", re.M)
STRING = (
    r'''"""(?:[^\\]|\\.)*?(?:"""|\Z)|\'\'\'(?:[^\\]|\\.)*?(?:\'\'\'|\Z)'''
    r"""|"(?>(?:[^"\\\n]|\\.)*)"?|'(?>(?:[^'\\\n]|\\.)*)'?"""
)
_TOKEN = re.compile(rf"{STRING}|#[^\n]*|\\\n|[()\[\]{{}}\n]", re.S)
_STATEMENT = re.compile(
    r"import [\w.]+\s*($|,|as |;|#|`)|from [\w.]+ import |(async )?def \w+ ?\(|class \w+ ?[(:]|@[\w.]+(\(|$)"
    r"|(for|while|if|with)\b.*[:(,\\]\s*(#.*)?$|(for .{1,80} in|with|if) .{1,200}: \w+[.( ]|try:"
    r"|(assert|del) \w"
    r"|[(\[]?[^\W\d][\w.]*+(\[[^=]{0,80}\])?(, ?\*?[\w.]++){0,20},?[)\]]?(: [\w.\[\], ]{1,60}?)? *[-+*/|]?="
    r"(?!=)"
    r"|[^\W\d][\w.]*+(\[[^=]{0,80}\][\w.]*)?\("
)
_CONTINUES = re.compile(r"(else|finally|except\b.*|elif\b.*):")
_FRAME = re.compile(r'\s*File ".*", line \d+|.*:\d+: \w*Warning: |.*\.py:\d+: in ')
_TRACE = re.compile(r"Traceback \(most recent|-{20,}$")
_PROMPT = re.compile(r"[ \t]*(?:(>>>|In ?\[[\d ]*\]:)|\.\.\.:?)(?: |$)")
_MAGIC = re.compile(r"^([ \t]*)(![a-z]|%%?[a-z]{2}|(?:\$ )?(?:pip3?|wget|curl) (?![=(]))(.*)$", re.M)
_HEREDOC = re.compile(r"^(.{0,200}?)<<-? ?(['\"]?)(\w+)\2(.{0,200})$")
_INLINE = re.compile(r"""\bpython[\d.]* -c (?:"((?>(?:[^"\\]|\\.)*))"|'([^']*+)')""", re.S)
_HAS_MODEL = re.compile(
    r"(InferenceSession|onnx\.export|onnx\.save\w*|from_onnx|make_node|parse_model|def forward)\(|ir_module"
)
# A longer statement whose brackets do not close is more likely damaged than cut off.
_MOST_CUT_LINES = 12


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def first_bad_line(source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(textwrap.dedent(source))
    except SyntaxError as error:
        return (error.text or "").strip().partition("\n")[0][:80]
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def strings(text: str) -> list[str]:
    """The values of a program's string literals. Empty if it is no program."""
    tree = parse(whole(text) or "")
    nodes = ast.walk(tree) if tree else ()
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def stretches(text: str, *, fenced: bool) -> list[Stretch]:
    """The text in order, as Python and what is not. Outside a fence it takes more to count as Python."""
    found = []
    for part in _embedded(text):
        if part.kind == "python":
            found.append(part)
        else:
            found += _prompted(part.text, fenced) or _bare(part.text, fenced)
    return [stretch for stretch in found if stretch.text.strip()]


def whole(text: str) -> str | None:
    """The text as a program, if all of it is one once what editors and notebooks add is undone."""
    source = textwrap.dedent(text).strip("\n")
    first, _, rest = source.partition("\n")
    # A selection often starts at the first letter, so that only the first line loses its indentation.
    for attempt in (source, first.lstrip() + "\n" + textwrap.dedent(rest)):
        for candidate in dict.fromkeys((attempt, _without_magics(attempt), _without_magics(plain(attempt)))):
            if parse(candidate):
                return candidate.rstrip() + "\n"
    return None


def up_to_cut(text: str) -> str | None:
    """A program that is cut off in its last statement, if it has made or used a model by then."""
    lines = textwrap.dedent(text).strip("\n").split("\n")
    for at in range(len(lines) - 1, max(len(lines) - 1 - _MOST_CUT_LINES, 0), -1):
        head, tail = "\n".join(lines[:at]), "\n".join(lines[at:])
        if _is_unfinished(textwrap.dedent(tail)) and _HAS_MODEL.search(head) and (source := whole(head)):
            return f"{source}raise SyntaxError({CUT_OFF + lines[-1].strip()[:80]!r})\n"
    return None


def _is_unfinished(statement: str) -> bool:
    """Whether more text could make Python of it."""
    if not _STATEMENT.match(statement):
        return False
    endings = ("x", "\n pass", "\nfinally: pass", "\n  pass\nfinally: pass")
    return _is_open(statement) or any(parse(statement + ending) for ending in endings)


def _is_open(statement: str) -> bool:
    tokens = [token[0] for token in _TOKEN.finditer(statement)]
    return sum(token in "([{" for token in tokens) > sum(token in ")]}" for token in tokens)


def _without_magics(source: str) -> str:
    return _MAGIC.sub(lambda m: f"{m[1]}{'pass  ' if m[1] else ''}# {m[2]}{m[3]}", source)


def _embedded(text: str) -> Iterator[Stretch]:
    """Heredocs and `python -c`, apart from the shell around them."""
    lines = iter(text.split("\n"))
    outside: list[str] = []
    for line in lines:
        outside.append(line)
        opener = _HEREDOC.match(line) if "<<" in line else None
        if not opener or not re.search(r"\bpython|\.py\b", opener[1] + opener[4]):
            continue
        body = []
        for inner in lines:
            if inner.strip().removeprefix("> ") == opener[3]:
                break
            body.append(inner)
        if all(inner.startswith(">") for inner in body):
            body = [inner[2:] for inner in body]
        if source := whole("\n".join(body)):
            name = re.search(r"[\w-]+\.py\b", line)
            yield Stretch("other", "\n".join(outside))
            yield Stretch("python", source, name[0] if name else None)
            outside = []
        else:
            outside += body
    rest, start = "\n".join(outside), 0
    for command in _INLINE.finditer(rest):
        if source := whole(command[2] or re.sub(r'\\(["$\\`])', r"\1", command[1] or "")):
            yield Stretch("other", rest[start : command.start()])
            yield Stretch("python", source)
            start = command.end()
    yield Stretch("other", rest[start:])


def _prompted(text: str, fenced: bool) -> list[Stretch]:
    """A paste from the REPL or IPython: what was typed, then what was printed."""
    entries: list[list[str]] = []
    printed, typing, cell = [], False, False
    for line in text.split("\n"):
        prompt = _PROMPT.match(line)
        if prompt and prompt[1]:
            entries.append([line[prompt.end() :]])
            if "__version__" in line:  # it tells whose number is printed next
                printed.append(line[prompt.end() :])
            # A notebook's cell has no prompts after its first line, and ends where its output starts.
            typing, cell = True, prompt[1] != ">>>" and fenced
        elif prompt and typing:
            entries[-1].append(line[prompt.end() :])
            cell = False
        elif cell and (not line.strip() or line[0] in " \t#!%)]" or _STATEMENT.match(line)):
            entries[-1].append(line)
        else:
            typing = cell = False
            printed.append(line)
    # Entries that do not parse were typing mistakes, and the reporter carried on.
    sources = [whole("\n".join(entry)) for entry in entries if entry[0].strip() not in ("exit()", "quit()")]
    source = "".join(filter(None, sources))
    return [Stretch("python", source), Stretch("other", "\n".join(printed))] if source.strip() else []


def _bare(text: str, fenced: bool) -> list[Stretch]:
    if fenced and (source := whole(text)):
        return [Stretch("python", source)]
    found: list[Stretch] = []
    for is_code, lines in _runs(text):
        run = "\n".join(lines)
        source = whole(run) if is_code else None
        enough = fenced or IMPORT.search(run) or (len([line for line in lines if "(" in line]) > 1)
        if not (is_code and enough):
            found.append(Stretch("other", run))
        else:
            found.append(Stretch("python", source) if source else Stretch("broken", textwrap.dedent(run)))
    return found


def _runs(text: str) -> Iterator[tuple[bool, list[str]]]:
    """Alternating runs of other lines and of statements. Each line is looked at a fixed number of times."""
    lines = text.split("\n")
    offsets = [0]
    for line in lines:
        offsets.append(offsets[-1] + len(line) + 1)
    run: list[str] = []
    waiting: list[str] = []  # blank lines and comments, which belong to whatever follows them
    in_code, in_trace, at, margin = False, False, 0, 0
    while at < len(lines):
        line, end = lines[at], at + 1
        content = line.strip()
        indent = len(line) - len(line.lstrip())
        if not content or content.startswith("#") or (in_code and _MAGIC.match(line)):
            waiting.append(line)
            in_trace = in_trace and bool(content)
            at = end
            continue
        in_trace = (in_trace or bool(_TRACE.match(content))) and not IMPORT.match(
            content[:200] if not indent else ""
        )
        quoted = in_trace or (at > 0 and _FRAME.match(lines[at - 1][:500]))
        follows = in_code and (
            indent > margin or _CONTINUES.match(content) or content[:3] == '"""' or _is_statement(content)
        )
        is_code = not quoted and bool(follows or _STATEMENT.match(content[:500]))
        taken = [line]
        if is_code:
            end = _statement_end(text, offsets, at)
            taken = _trimmed(lines[at:end])
            is_code = _is_statement(taken[0].strip()) or len(taken) > 1 or (in_code and _damaged(content))
        if is_code != in_code:
            yield in_code, run
            run, in_code, margin = [], is_code, indent
            if is_code:  # a heading above the code is not one of its comments
                yield False, waiting
                waiting = []
        run += waiting + (taken if is_code else lines[at:end])
        waiting, at = [], end
    yield in_code, run
    yield False, waiting


def _is_statement(line: str) -> bool:
    """Whether one line is Python alone, or opens a block. `Urgency` and `OS: Linux` parse, but are not."""
    if _CONTINUES.fullmatch(line) or line.startswith(("try:", "@")):
        return True
    tree = parse(line) or parse(line + "\n pass") or parse(plain(line))
    if not tree or not tree.body:
        return False
    node = tree.body[0]
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    return not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call | ast.Await) or line[-1] in "\"'"


def _damaged(line: str) -> bool:
    """A line amid code that does not parse: damaged code, rather than the sentence after it."""
    start = re.split(r"[(=]", line[:300])[0]
    return line[-1] in ")]:," and not re.search(r"[^\W\d]+ [^\W\d]+ [^\W\d]+ [^\W\d]+", start)


def _statement_end(text: str, offsets: list[int], at: int) -> int:
    """The index of the line after the logical line that starts at `at`."""
    depth, position = 0, len(text)
    for token in _TOKEN.finditer(text, offsets[at]):
        mark = token[0]
        if mark in "([{":
            depth += 1
        elif mark in ")]}":
            depth -= 1
        # A bracket that is never closed must not swallow the next paragraph.
        elif mark == "\n" and (depth <= 0 or re.match(r"\n[A-Z#]", text[token.end() : token.end() + 2])):
            position = token.start()
            break
    end = at + 1
    while offsets[end] <= position:
        end += 1
    return end


def _trimmed(lines: list[str]) -> list[str]:
    """Without what copying glues to the end of code: a closing backtick, or the next heading."""
    glued = re.search(r"(?<=[)\]])[A-Z][a-z]+( [a-z]+){0,3}:?$|`{1,3}$", lines[-1][-60:])
    return [*lines[:-1], lines[-1].removesuffix(glued[0])] if glued else lines
