"""`whichop run`: reproduce a report on this machine and print the comment."""

from __future__ import annotations

import argparse
import datetime
import io
import logging
import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from bot.cli.local import kept, out
from bot.cli.local.flow import answer, job_folder
from bot.cli.local.sources import gather_sources
from bot.cli.progress import exit_on_sigterm, show_progress
from bot.errors import BadInput
from bot.intake.targets import parse_target
from bot.judge import Result
from bot.pipeline import Choices, WhenToSearch
from bot.render import comment
from runners.host import this_host

log = logging.getLogger(__name__)

SWITCHES = {
    "--bisect": "find the release that broke it and the one that fixed it",
    "--no-rewrite": "do not look for a rewrite",
    "--offline": "fetch no links (packages still install)",
    "--check": "exit with 1 if something fails",
    "--no-sandbox": "run scripts and models with all your rights: only for files that you trust",
    "--quiet": "show no progress",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="an issue's URL, a file with a report's text (- for standard input), a model, an archive, "
        "inputs or a script",
    )
    parser.add_argument(
        "--backend",
        action="append",
        default=[],
        metavar="NAME[@VERSION]",
        help="investigate only this one, as in tvm@0.26.0 or onnxruntime@newest; may be repeated",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write comment.md, result.json and its files here"
    )
    parser.add_argument(
        "--date",
        metavar="YYYY-MM-DD",
        help="the day of the report, whose packages its script was written for",
    )
    for switch, text in SWITCHES.items():
        parser.add_argument(switch, action="store_true", help=text)


def main(arguments: argparse.Namespace) -> int:
    host = this_host(sandboxed=not arguments.no_sandbox)
    try:
        chosen = tuple(parse_target(text) for given in arguments.backend for text in given.split(","))
    except ValueError as error:
        raise BadInput(str(error)) from None
    date = None if arguments.date is None else _day(arguments.date)
    search = WhenToSearch.ALWAYS if arguments.bisect else WhenToSearch.NEVER
    choices = Choices(backends=chosen, rewrite=not arguments.no_rewrite, search=search, exact=True)
    show_progress(logging.WARNING if arguments.quiet else logging.INFO)
    sources = gather_sources(arguments.sources, arguments.offline)
    if date:
        sources = replace(sources, report=replace(sources.report, date=date))
    if arguments.out:
        out.make_folder(arguments.out)
    if arguments.no_sandbox:
        log.warning("No sandbox: the report's code runs with all your rights")

    exit_on_sigterm()
    with job_folder(host.cache) as folder:
        done = answer(sources, choices, folder, host, offline=arguments.offline, table=not chosen)
        result = done.result
        text = comment(result)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            print(text, end="", flush=True)
        finally:  # A reader that left early still gets the files.
            if arguments.out:
                given = [Path(word) for word in arguments.sources]
                out.write(result, text, folder, arguments.out, given)
                kept.keep(done, folder, arguments.out, given)
    if arguments.out:
        log.info("Wrote %s to %s", ", ".join(["comment.md", "result.json", *result.files]), arguments.out)
    elif result.files:
        log.info("Pass --out DIR to keep %s", ", ".join(result.files))
    if sys.stdout.isatty() and text.count("\n") > shutil.get_terminal_size().lines:
        # A terminal folds nothing, so the answer has scrolled away.
        print("", text.partition("<details>")[0].rstrip(), sep="\n", file=sys.stderr)
    return int(arguments.check and _something_fails(result))


def _something_fails(result: Result) -> bool:
    """A newer release than the one asked for does not count, or its coming out would break a build."""
    return bool(result.findings) or any(
        run.outcome == "fails" and not (run.asked and run.newest) for run in result.runs
    )


def _day(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise BadInput(f"--date {text!r} is not a day: write it like 2024-03-31") from None
