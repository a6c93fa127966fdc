"""`whichop read`: show what is understood from a report, without fetching or running anything."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Sequence

from bot.cli.local.text import report_text
from bot.intake import Report, read

_TOPICS = {
    "feature": "a feature request",
    "question": "a question",
    "build": "a build or installation failure",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "report", metavar="REPORT", help="a file that holds the report's text, or - for standard input"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(arguments: argparse.Namespace) -> int:
    report = read(report_text(arguments.report))
    print(json.dumps(report.summary(), indent=2) if arguments.json else _described(report))
    return 0


def _described(report: Report) -> str:
    claim = report.claim
    rows: dict[str, Sequence[str | None]] = {
        "Backends": [" ".join(filter(None, (target.backend, target.version))) for target in report.targets],
        "Worked on": [claim.worked_on],
        "Complaint": [claim.complaint],
        "Machine": [", ".join(filter(None, (claim.platform, claim.processor, claim.device)))],
        "Links": [link.url for link in report.links],
        "Hugging Face": [model.id for model in report.hub_models],
        "Scripts": [f"{script.name} ({len(script.source.splitlines())} lines)" for script in report.scripts],
        "Models as text": [f"{len(text.splitlines())} lines" for text in report.model_texts],
        "Versions": [", ".join(f"{package} {version}" for package, version in report.versions.items())],
        "Error": (claim.error or "").splitlines(),
    }
    lines = [
        f"{'' if index else label:15}{value}"
        for label, values in rows.items()
        for index, value in enumerate(filter(None, values))
    ]
    # A stranger's text must not steer the terminal.
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", "\n".join([_verdict(report), *lines]))
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding)


def _verdict(report: Report) -> str:
    if report.topic != "bug":
        return f"Nothing to run: this reads as {_TOPICS[report.topic]}."
    if report.actionable:
        return "A model bug with something to run."
    if report.fragment or report.sketch:
        return f"A model bug whose {'code may be completed' if report.fragment else 'model may be rebuilt'}."
    lacking = report.unusable or report.lacking or "it has no model and no script"
    why = "the model is private" if report.private else lacking
    return f"Nothing to run: {why}."
