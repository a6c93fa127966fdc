"""Puts text from reports and backends into GitHub's Markdown so that it stays text."""

from __future__ import annotations

import re

# Invisible, and enough to stop GitHub from seeing a mention, a reference, a link or our marker.
BREAK = "\u200b"
TERMINAL_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Controls, lone surrogates, and the marks that reverse the direction of what follows.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# In order. Only what Markdown would act on is touched, since the same text is read in a terminal.
ESCAPES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\\*~$]|(?<![^\W_])_|_(?![^\W_])|\[(?=[\^!])|(?<=\])[(:]|^[#>+=-]", r"\\\g<0>"),
        (r"^(\d+)([.)])(?= |$)", r"\1\\\2"),
        (r"&(?=#?\w+;)", "&amp;"),
        (r"<", "&lt;"),
        (r"`", "'"),
        (r"(?i)@|#(?=\d)|\bgh-(?=\d)|:(?=//)|\bwww(?=\.)", rf"\g<0>{BREAK}"),
    )
]


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _printable(text: str) -> str:
    return UNPRINTABLE.sub("", TERMINAL_ESCAPES.sub("", text.replace("\r\n", "\n")))


def one_line(text: str, limit: int) -> str:
    # Far more than can be shown, so that a huge text costs no time.
    return clipped(re.sub(r"\s+", " ", _printable(text[: 20 * limit])), limit)


def _escaped(text: str) -> str:
    for pattern, replacement in ESCAPES:
        text = pattern.sub(replacement, text)
    return text


def _unmarked(text: str) -> str:
    return text.replace("<!--", f"<!{BREAK}--")


def plain(text: str, limit: int = 300) -> str:
    """One line with no markup at all."""
    return _escaped(one_line(text.strip(), limit).strip())


def code(text: str, limit: int = 120) -> str:
    """One line in a code span."""
    return "`" + (_unmarked(one_line(text, limit).strip().replace("`", "'")) or "?") + "`"


def prose(text: str, limit: int = 400) -> str:
    """A sentence of ours or a worker's: its code spans are kept, and nothing else is markup."""
    parts = re.split(r"`([^`]+)`", one_line(text.strip(), limit).strip())
    return "".join(code(part, limit) if odd % 2 else _escaped(part) for odd, part in enumerate(parts))


def sentence(text: str, limit: int = 400) -> str:
    """A clause as a sentence of its own."""
    text = prose(text, limit)
    if not text.startswith(("onnx", "coreml", "wonnx", "iOS", "macOS", "whichop")):
        text = text[:1].upper() + text[1:]
    return text if text.endswith((".", "?", "!", "…")) else text + "."


def block(text: str, language: str = "text") -> str:
    """A fenced block that the text cannot close."""
    text = _unmarked(_printable(text)).strip("\n")
    fence = "`" * max(3, max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def table(header: list[str], rows: list[list[str]]) -> str:
    """Cells are Markdown already. A bar would end one even inside a code span."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "¦") for cell in line) + " |" for line in lines)


def fold(title: str, *parts: str) -> str:
    """The title is HTML, so it holds only our own words and numbers."""
    return "\n\n".join([f"<details><summary>{title}</summary>", *filter(None, parts), "</details>"])


def listed(items: list[str], most: int = 4) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
