"""Logs: one JSON object a line, without secrets or signed links."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime

_HIDDEN = "***"
_PATTERNS = (
    (re.compile(r"(://)[^/\s]*@"), rf"\1{_HIDDEN}@"),
    # A link's signature is in its query. HTTP libraries also quote the path alone.
    (re.compile(r"\?[\w.%-]+=[^\s'\"<>]*"), f"?{_HIDDEN}"),
    (re.compile(r"\b(?:gh[a-z]_|github_pat_|eyJ)[\w.-]{16,}|\bhf_[A-Za-z0-9]{30,}"), _HIDDEN),
    (re.compile(r"(?i)(authorization['\"]?[:=] *['\"]?)[^\n'\"]+"), rf"\1{_HIDDEN}"),
    (re.compile(r"-----BEGIN [A-Z ]*KEY-----[^-]*(?:-----END [A-Z ]*KEY-----)?"), _HIDDEN),
)
_SECRET_VARIABLE = re.compile(r"SECRET|PASSWORD|TOKEN")
# Hiding anything shorter would garble ordinary words.
_SHORTEST_SECRET = 6
# Room for a traceback.
_LONGEST_FIELD = 16_000
# They log each request or message, with its address or arguments.
_VERBOSE_LIBRARIES = (
    "alembic",
    "botocore",
    "celery",
    "github",
    "httpcore",
    "httpx",
    "kombu",
    "urllib3",
    "uvicorn",
)
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in secrets:
        text = text.replace(secret, _HIDDEN)
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text


class Lines(logging.Formatter):
    """What a caller passes as `extra` becomes fields of their own."""

    def __init__(self, process: str, secrets: Iterable[str] = (), as_json: bool = True) -> None:
        super().__init__()
        self._process = process
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._as_json = as_json

    def _clean(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        return redact(str(value)[:_LONGEST_FIELD], self._secrets)

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), self._clean(record.getMessage())
        extra = {name: self._clean(value) for name, value in vars(record).items() if name not in _STANDARD}
        trace = self._clean(self.formatException(record.exc_info)) if record.exc_info else None
        if self._as_json:
            fields = {"time": time, "level": level, "process": self._process, "logger": record.name}
            return json.dumps(fields | {"message": message} | extra | ({"traceback": trace} if trace else {}))
        words = [time[11:19], f"{level:7}", f"{self._process}:", message]
        line = " ".join(map(str, words + [f"{name}={value}" for name, value in extra.items()]))
        # Reports' text reaches messages, and must not reach the terminal as control codes.
        return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", f"{line}\n{trace}" if trace else line)


def start_logging(process: str, secrets: Iterable[str] = ()) -> None:
    """Sends every log to standard error: as JSON, unless that is a terminal."""
    known = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(process, [*secrets, *known], as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # A log on a full disk is no reason to print the raw record somewhere else.
    logging.raiseExceptions = False
    for name in _VERBOSE_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
