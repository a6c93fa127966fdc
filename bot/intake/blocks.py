"""Markdown, as people really write it, -> a flat list of headings, prose, code and logs."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt

from bot.intake import layout, python, vocabulary
from bot.intake.report import Comment
from runners.symptom import pasted

BlockKind = Literal["heading", "prose", "python", "broken", "shell", "javascript", "foreign", "model", "log"]


class Block(NamedTuple):
    kind: BlockKind
    text: str
    name: str | None = None  # of the file that a heredoc writes it to
    section: str = ""  # the heading above, in lower case
    lead: str = ""  # the end of the prose just before
    post: int = 0  # 0 is the description, and what was written later is higher
    by_reporter: bool = True


# Inline markup is left alone, because links are wanted exactly as they were written.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "reference", "lheading"])

# The headings of the runtimes' issue templates, which are known even when a paste has lost their marks.
_HEADINGS = (
    r"describ(?:e|ing) the (?:issue|bug|feature request)|describe scenario use case|(?:steps )?to reproduce"
    rf"|urgency|(?:target )?platform|os version|architecture|{vocabulary.HEADINGS}"
    r"|(?:expected|actual) behaviou?r|environment"
    r"|(?:compiler version|package name) \(if [^)\n]{1,30}\)|build script|system info(?:rmation)?"
    r"|reproduction"
    r"|stack trace|additional context|model file|is this a quantized model\?"
)
_KNOWN_HEADING = re.compile(rf"\W{{0,8}}({_HEADINGS})[*: ]{{0,5}}$", re.I)
_HEADING = re.compile(r" {0,3}#{1,6} +(.{1,200})$|\*\*([^*]{1,80}?):?\*\*:? *$")
_FENCE = re.compile(r"([ >]{0,12}(?:[-*] |\d\. )?)(`{3,}|~{3,})(.*)")
_LABEL = re.compile(r" ?[\w+#.-]{0,20}(:\S{1,60}| \w+=.{1,60})? *")
_DETAILS = re.compile(r"</?(?:details|summary)(?: open)?>", re.I)
# Groups are atomic rather than possessive, which Python gets wrong before 3.11.5, and so on Debian 12.
_PRE = re.compile(r"<pre[^>\n]{0,200}>(?:<code[^>\n]{0,200}>)?((?>(?:(?!</?pre).)*))</pre>", re.S | re.I)
_CODE = re.compile(r"<code>((?>(?:(?!</?code>).)*))</code>", re.S | re.I)
_BREAK = re.compile(r"<br ?/?>\n?", re.I)
# What the author hid, or struck out in an edit.
_WITHDRAWN = re.compile(r"<!--(?>(?:(?!<!--|-->).)*)-->|(?<!~)~~(?![~\s])[^~\n]{1,2000}+~~(?!~)", re.S)
_MODEL_TEXT = re.compile(
    r"\s*(#.*\s*)?(<[^<>]*\b(ir_version|opset_import)\s*:[^<>]*>\s*|(?=\w))[\w.\"-]+\s*\([^()]*\)\s*=>\s*\(\w"
)
_TO_ITS_BRACE = r"(?>(?:(?!\n<|\n\}).)*)\n\}"
# With the local functions that follow it, whose headers name their domain.
_MODEL_START = re.compile(
    rf"^<\s*(ir_version|opset_import)\b{_TO_ITS_BRACE}(?:\s*\n<(?=[^<>]{{0,500}}\bdomain\b)"
    rf"(?![^<>]{{0,500}}\bir_version){_TO_ITS_BRACE})*",
    re.M | re.S,
)
# One or two backticks around several lines of code, which Markdown does not take for a fence.
_OPENING_TICKS = re.compile(
    r"^`{1,2} ?(?=(import |from |class \w+[(:]|def \w+\(|[\w.]+ ?= ?\S)[^`\n]*$)", re.M
)
# Such a paragraph, with the code under it, was written later than the rest of its post.
_EDIT = re.compile(r"\W{0,3}(edit|update|correction)(?: \d)?\W{0,3}:", re.I)
_LANGUAGES: tuple[tuple[BlockKind, re.Pattern[str]], ...] = (
    (
        "javascript",
        re.compile(
            r"<script\b|^[ \t]*(import .{1,200} from ['\"]"
            r"|(const|let|var) .{1,200}(await |require\(|new ort\.))"
            r"|\bnew (ort\.)?Tensor\([\"'](float|u?int|bool)"
            r"|\bawait (ort\.|[\w.]{0,40}(InferenceSession\.create|from_pretrained|pipeline)\()|\bort\.env\.",
            re.M,
        ),
    ),
    (
        "foreign",
        re.compile(
            r"^[ \t]*(#include ?[<\"]|using [\w. =]{1,80}[;(]|use \w+::"
            r"|((guard )?let|va[lr]|auto|const) (mut )?\w+ ?[=:]"
            r"|(fn|func|fun) \w+\(|(public|private) \w+ |import [\w.*]+;$|Ort::|diff --git |@@ -\d)",
            re.M,
        ),
    ),
)
_SHELL = re.compile(
    r"^[ \t]*(\$ |!?(uv |sudo )?(pip3?|python[\d.]*|wget|curl|gdown|git|cd|npm|conda|pytest) )", re.M
)
_LABELS: dict[str, BlockKind] = dict.fromkeys(
    ("js", "javascript", "ts", "typescript", "html", "jsx"), "javascript"
)
_FOREIGN_LABELS = ("c", "cpp", "c++", "cs", "csharp", "c#", "java", "objc", "rust")
# People paste several lines between the marks of a form's bold heading.
_BOLD = re.compile(r"^\*\*(\w(?:[^*]|\*(?!\*))*)(?<=\S)\*\*$", re.M)
# A line this long with headings or fences inside it is a page that has lost its line breaks.
_FLATTENED = 400


def blocks_of(thread: Sequence[Comment]) -> list[Block]:
    found = []
    for index, post in enumerate(thread):
        section, lead, edited = "", "", False
        for block in _post(post.body):
            if block.kind in ("heading", "prose"):
                edited = bool(_EDIT.match(block.text))
            if block.kind == "heading":
                section = re.sub(r"^\W+|[\s:：*]+$", "", block.text).lower()
            order = 2 * index + edited
            found.append(block._replace(section=section, lead=lead, post=order, by_reporter=post.by_reporter))
            lead = block.text[-300:] if block.kind in ("heading", "prose") else ""
    return found


def _post(text: str) -> Iterator[Block]:
    text = _PRE.sub(lambda m: f"\n```\n{html.unescape(m[1].removesuffix('</code>'))}\n```\n", text)
    text = _CODE.sub(_from_code_tag, text)
    lines = _mended(_DETAILS.sub("\n", text))
    start = 0
    for token in _MARKDOWN.parse("\n".join(lines)):
        if token.type == "fence" and token.map:
            yield from _unfenced("\n".join(lines[start : token.map[0]]))
            yield from _fenced(_without_gutter(token.content), token.info.strip().lower())
            start = token.map[1]
    yield from _unfenced("\n".join(lines[start:]))


def _from_code_tag(tag: re.Match[str]) -> str:
    code = html.unescape(_BREAK.sub("\n", tag[1]))
    return f"\n```\n{code}\n```\n" if "\n" in code else f"`{code}`"


def _mended(text: str) -> list[str]:
    """The lines, with each fence on a line of its own, and without the fences that are never closed."""
    lines: list[str] = []
    opened: tuple[int, str] | None = None
    in_comment = False
    for line in _fences_apart(text):
        fence = _FENCE.fullmatch(line)
        if not opened and (in_comment or line.lstrip().startswith("<!--")):
            in_comment = "-->" not in line
            fence = None
        if opened:
            same = fence and fence[2].startswith(opened[1])
            if same and fence and not fence[3].strip():
                # Markdown closes a fence only if it is indented no deeper than the opening one.
                line, fence, opened = (
                    lines[opened[0]].partition(opened[1])[0].translate(_NO_BULLET) + fence[2],
                    None,
                    None,
                )
            elif same or (line.startswith("##") and not lines[-1].strip() and _KNOWN_HEADING.match(line)):
                lines[opened[0]], opened = "", None
        if fence and not opened:
            opened = len(lines), fence[2]
            if lines and lines[-1].startswith("<"):  # an HTML tag would swallow the fence
                lines.append("")
                opened = len(lines), fence[2]
        lines.append(line)
    if opened:
        lines[opened[0]] = ""
    return lines


_NO_BULLET = str.maketrans("-*.0123456789", " " * 13)


def _fences_apart(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        if len(line) > _FLATTENED and " ### " in line:
            line = re.sub(
                rf" ### ((?:{_HEADINGS})\b)?", lambda m: f"\n\n### {m[1] or ''}\n\n", line, flags=re.I
            )
        for part in line.split("\n"):
            fence = _FENCE.fullmatch(part)
            if "```" not in part or (fence and _LABEL.fullmatch(fence[3])):
                yield part
            elif part.count("```") == 2 and len(part) < _FLATTENED and not part.lstrip().startswith("```"):
                yield part.replace("```", "`")
            else:
                for index, piece in enumerate(re.split(r"`{3,}", part)):
                    label = re.match(r"(python|py|bash|sh|js|text|c|cpp)( |$)", piece) if index else None
                    yield from ["```" + (label[1] if label else "")] if index else []
                    if rest := piece[label.end() if label else 0 :].rstrip():
                        yield rest.lstrip() if index else rest


def _without_gutter(text: str) -> str:
    """A listing without the line numbers of an editor, or the `+` of a new file's diff."""
    lines = text.rstrip("\n").split("\n")
    for gutter in (r" *\d+(?:[\t ]|$)", r"\+"):
        marks = [re.match(gutter, line) for line in lines]
        bare = "".join(line[mark.end() :] + "\n" for line, mark in zip(lines, marks, strict=True) if mark)
        if all(marks) and python.IMPORT.search(bare):
            return bare
    return text


def _fenced(text: str, label: str) -> Iterator[Block]:
    if _MODEL_TEXT.match(text):
        yield Block("model", text.strip() + "\n")
        return
    if not python.IMPORT.search(text):
        spelled = "\n".join(python.strings(text) or [text])
        yield from (Block("model", model[0] + "\n") for model in _MODEL_START.finditer(spelled))
    if not python.whole(text) and (language := _language(text)):
        yield Block(language, text)
        return
    if label in _FOREIGN_LABELS and _is_mostly_statements(text):
        yield Block("foreign", text)
        return
    found = python.stretches(text, fenced=True)
    damaged = any(stretch.kind == "broken" for stretch in found)
    one_line = "\n" not in text.strip() and re.match(r"\s*(import|from) \w", text) and not python.whole(text)
    if one_line or (damaged and _is_script(text)):
        yield _damaged(text)
        return
    # What parses only by chance, between the lines of a log, stays in the log.
    if len(found) > 1 and not any(s.kind == "python" and _is_program(s.text, text) for s in found):
        found = [python.Stretch("other", text)]
    for kind, part, name in found:
        if (
            kind == "python"
            and (label not in _LABELS or python.IMPORT.search(part))
            and re.search(r"\w\(|import", part)
        ):
            yield Block("python", part, name)
        else:
            yield Block("shell" if _SHELL.search(part) else _LABELS.get(label, "log"), part)


def _is_mostly_statements(text: str) -> bool:
    """People give logs a language's label too."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    statements = sum(line.endswith((";", "{")) or line.startswith(("//", "}")) for line in lines)
    errors = (pasted(line) for line in lines[:8])
    return 2 * statements > len(lines) and not any(one.ops or one.place or one.stage for one in errors)


def _damaged(script: str) -> Block:
    usable = layout.restore(script) or python.up_to_cut(script)
    return Block("python", usable) if usable else Block("broken", script)


def _is_script(damaged: str) -> bool:
    """As opposed to a fragment or a log: it has imports, or builds a model with the usual ones."""
    return bool(python.IMPORT.search(damaged) or re.search(r"\bmake_model\(", damaged))


def _is_program(source: str, fence: str) -> bool:
    return (
        bool(python.IMPORT.search(source))
        or ">>> " in fence[:2000]
        or fence.lstrip()[:20] == source.lstrip()[:20]
    )


def _language(text: str) -> BlockKind | None:
    if re.search(r"<<-? ?['\"]?[A-Z]|^>>> ", text, re.M) and python.IMPORT.search(text.replace(">>> ", "")):
        return None
    return next((kind for kind, pattern in _LANGUAGES if pattern.search(text)), None)


def _unfenced(text: str) -> Iterator[Block]:
    text = re.sub(r"^> ?(?!>)", "", _WITHDRAWN.sub("", text), flags=re.M)
    text = _OPENING_TICKS.sub("", text)
    text = _BOLD.sub(lambda bold: bold[1] if "\n" in bold[1] else bold[0], text)
    start = 0
    for model in _MODEL_START.finditer(text):
        yield from _mixed(text[start : model.start()])
        yield Block("model", model[0] + "\n")
        start = model.end()
    yield from _mixed(text[start:])


def _mixed(text: str) -> Iterator[Block]:
    for kind, part, name in python.stretches(text, fenced=False):
        if kind == "python":
            yield Block("python", part, name)
        elif kind == "broken" and _is_script(part):
            yield _damaged(part)
        else:
            yield from _paragraphs(part)


def _paragraphs(text: str) -> Iterator[Block]:
    lines: list[str] = []
    for line in [*text.split("\n"), ""]:
        heading = _HEADING.match(line) or _KNOWN_HEADING.match(line)
        if lines and (heading or not line.strip()):
            paragraph = "\n".join(lines)
            indented = all(line.startswith(("    ", "\t")) for line in lines)
            code = sum(line.rstrip()[-1] in ";{}()[]," for line in lines) * 2 > len(lines)
            language = _language(paragraph) if indented or code else None
            yield Block(language or ("log" if indented else "prose"), paragraph)
            lines = []
        if heading:
            yield Block("heading", heading[heading.lastindex or 0].strip())
        elif line.strip():
            lines.append(line)
