"""`whichop run`: reproduce a report on this machine and print the comment."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import io
import logging
import re
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from bot.cli.local import kept, out
from bot.cli.local.flow import Interrupted, UserLimits, answer, job_folder
from bot.cli.local.sources import gather_sources
from bot.cli.local.terminal import for_a_terminal
from bot.cli.progress import exit_on_sigterm, ticking
from bot.errors import BadInput
from bot.intake.targets import parse_target
from bot.judge import Result
from bot.pipeline import Choices, Done, WhenToSearch
from bot.render import comment
from runners.host import this_host

log = logging.getLogger(__name__)

DID_NOT_RUN, INTERRUPTED = 3, 130
# After a week, a run's folder counts as abandoned.
LONGEST_BUDGET = 86400
SWITCHES = {
    "--bisect": "find the release that broke it and the one that fixed it",
    "--no-rewrite": "do not look for a rewrite",
    "--offline": "fetch no links (packages still install)",
    "--check": "exit with 1 if something fails",
    "--strict": "exit with 3 if a backend that was asked for did not run",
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
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        help="stop searching after this long, and tell what was found (default: 900 for each backend)",
    )
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="NAME=2,7",
        help="run an ONNX model with an input of this shape; may be repeated",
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
    limits = UserLimits(dict(map(_shape, arguments.shape)), _deadline(arguments.budget))
    interrupted = False
    with contextlib.ExitStack() as stack:
        with ticking(logging.WARNING if arguments.quiet else logging.INFO):
            sources = gather_sources(arguments.sources, arguments.offline)
            if date:
                sources = replace(sources, report=replace(sources.report, date=date))
            if arguments.out:
                out.make_folder(arguments.out)
            if arguments.no_sandbox:
                log.warning("No sandbox: the report's code runs with all your rights")
            exit_on_sigterm()
            folder = stack.enter_context(job_folder(host.cache))
            try:
                done = answer(
                    sources, choices, folder, host, offline=arguments.offline, table=not chosen, limits=limits
                )
            except Interrupted as early:
                done, interrupted = early.done, True
        result = done.result
        text = comment(result)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        try:
            print(for_a_terminal(text) if sys.stdout.isatty() else text, end="", flush=True)
        finally:  # A reader that left early still gets the files.
            if arguments.out:
                given = [Path(word) for word in arguments.sources]
                out.write(result, text, folder, arguments.out, given)
                kept.keep(done, folder, arguments.out, given)
    if not arguments.quiet:
        _name_files(result, arguments.out)
    if interrupted:
        return INTERRUPTED
    if arguments.strict and _something_did_not_run(done):
        return DID_NOT_RUN
    return int(arguments.check and _something_fails(result))


def _name_files(result: Result, folder: Path | None) -> None:
    if folder:
        print(f"Wrote {', '.join(['comment.md', 'result.json', *result.files])} to {folder}", file=sys.stderr)
    elif names := [*(["comment.md"] if sys.stdout.isatty() else []), *result.files]:
        print(f"Pass --out DIR to keep {', '.join(names)}", file=sys.stderr)


def _something_did_not_run(done: Done) -> bool:
    """What whichop adds by itself does not count: the table, other releases, a tool or the CPU beside it."""
    added = [one for one in done.attempts if one.assignment.beside_device or one.assignment.beside_runtime]
    asked = [one for one in done.attempts if one.assignment.asked and one not in added]
    return not asked or any(one.runs[0].outcome == "not-run" for one in asked)


def _something_fails(result: Result) -> bool:
    """A newer release than the one asked for does not count, or its coming out would break a build."""
    return bool(result.findings) or any(
        run.outcome == "fails" and not (run.asked and run.newest) for run in result.runs
    )


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    if not name or not re.fullmatch(r"(\d{1,9}(,\d{1,9})*)?", sizes, re.ASCII):
        raise BadInput(f"--shape {text!r} is not an input's shape: write it like input_ids=2,7")
    return name, tuple(int(size) for size in sizes.split(",") if size)


def _deadline(budget: str | None) -> float | None:
    if budget is None:
        return None
    with contextlib.suppress(ValueError):
        if 0 < float(budget) <= LONGEST_BUDGET:
            return time.monotonic() + float(budget)
    raise BadInput(f"--budget {budget!r} is not a number of seconds above 0 and up to {LONGEST_BUDGET}")


def _day(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise BadInput(f"--date {text!r} is not a day: write it like 2024-03-31") from None
