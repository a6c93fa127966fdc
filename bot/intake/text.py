"""Clean a report's text, and split a pasted thread into its posts."""

from __future__ import annotations

import re

from bot.intake.report import Comment
from workers.contracts.notebook import cells_of

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060\u00ad\x00-\x08\x1a\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_SPACES = re.compile("[\u00a0\u2007\u2009\u202f\u3000]")
_BREAKS = re.compile("\r{0,2}\n|[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# Full-width letters, digits and punctuation, and typographic quotes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("“”‘’", "\"\"''")

_USER = r"[A-Za-z][\w-]{1,38}(?:\[bot\])?"
_REPORTER = r"(?i:(?:issue )?author|reporter|OP)"
_STAFF = r"(?i:maintainer|member|collaborator|contributor|owner)"
# How a thread looks when it is copied from a browser or exported.
_BYLINE = re.compile(
    rf"^(?:\[(?P<a>{_USER})\](?=\n\n)"
    rf"|(?:#{{1,4}} )?\**@?(?P<b>{_USER})\**(?: \([\w ]{{1,20}}\))? (?:commented|replied"
    rf"|wrote(?=[^\n]{{0,40}}:\**$)|· (?:comment|description))\b.{{0,50}}"
    rf"|(?:#{{1,4}} |\*\*|-+ )?(?:Comment|Reply)(?: \d+)? (?:by|from) \**@?(?P<c>{_USER}).{{0,50}}"
    rf"|(?:\*\*|#{{1,4}} )@(?P<d>{_USER}):?(?:\*\*)?(?: \(.{{1,30}}\))?(?:\*\*)?:?"
    rf"|(?:\*\*|#{{1,4}} )(?P<e>{_USER})(?:\*\*)? \((?:{_REPORTER}|{_STAFF})\b.{{0,30}}\).{{0,30}})$",
    re.M,
)


def clean(text: str) -> str:
    """One kind of line break and space, and nothing invisible. A notebook becomes Markdown."""
    text = _INVISIBLE.sub("", _COLOUR.sub("", text))
    text = _notebook(text) or text
    text = _SPACES.sub(" ", _INVISIBLE.sub("", _COLOUR.sub("", text)))
    return "\n".join(line.rstrip(" \t") for line in _BREAKS.split(text))


def plain(text: str) -> str:
    """With ASCII in place of full-width and typographic characters, one for one."""
    return text.translate(_PLAIN)


def posts(text: str) -> list[Comment]:
    """The description and the comments of a thread that was pasted whole."""
    bylines = list(_BYLINE.finditer(text))
    # A byline right under the title is the reporter's own.
    opens = bool(bylines) and text[: bylines[0].start()].strip().count("\n") < 2
    authors = [next(name for name in byline.groups() if name) for byline in bylines]
    starts = [0, *(byline.end() for byline in bylines)]
    bodies = [text[a:b] for a, b in zip(starts, [*(byline.start() for byline in bylines), None], strict=True)]
    reporter = authors.pop(0) if opens else None
    if opens:
        bodies[:2] = [bodies[0] + bodies[1]]
    marked = list(zip(authors, bylines[opens:], strict=True))
    reporter = reporter or next((a for a, line in marked if re.search(rf"\b{_REPORTER}\b", line[0])), None)
    staff = {author for author, line in marked if re.search(rf"\b{_STAFF}\b", line[0])}
    return [Comment(body=bodies[0], author=reporter, by_reporter=True)] + [
        Comment(body=body, author=author, by_reporter=author == reporter if reporter else author not in staff)
        for author, body in zip(authors, bodies[1:], strict=True)
        if not author.endswith("[bot]")
    ]


def _notebook(text: str) -> str:
    parts = []
    for cell in cells_of(text):
        parts.append(f"````python\n{cell.source}\n````" if cell.is_code else cell.source)
        parts += [f"````text\n{error}\n````" for error in cell.errors]
    return "\n\n".join(parts)
