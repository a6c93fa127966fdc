"""`whichop retest`: run stored cases on one release or build, and say what it fixes and breaks."""

from __future__ import annotations

import argparse
import logging
import re
from pathlib import Path

from msgspec.structs import replace

from bot.cli.local import retest_cases
from bot.cli.local.flow import job_folder
from bot.cli.progress import exit_on_sigterm, show_progress
from bot.digest.history import observed
from bot.digest.retest import Effect, Retested, compare, totals
from bot.errors import BadInput
from bot.intake.targets import parse_target
from bot.render.text import one_line
from runners import backends
from runners.errors import NotRun, SandboxUnavailable, UnknownRelease
from runners.host import Host, this_host
from workers.contracts.subject import Target
from workers.fleet.files.errors import MissingFile
from workers.releases import resolve
from workers.releases.history import FLAKY_REPEATS
from workers.steps import child

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases", metavar="CASES", help="OWNER/REPO in the service's store, or a folder of --out folders"
    )
    parser.add_argument(
        "--backend", required=True, metavar="NAME@VERSION", help="a release, `newest` or a build of yours"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def main(arguments: argparse.Namespace) -> int:
    target, host = _target(arguments.backend), this_host()
    show_progress(logging.WARNING if arguments.quiet else logging.INFO)
    if Path(arguments.cases).is_dir():
        cases = retest_cases.in_folder(Path(arguments.cases), target.backend)
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", arguments.cases):
        cases = retest_cases.in_store(arguments.cases, target.backend)
    else:
        raise BadInput(f"{arguments.cases} is neither a folder nor OWNER/REPO")
    exit_on_sigterm()
    try:
        version = resolve(host, backends.find(target.backend), target.version, exact=True).version
        found = [_retest(case, version, host) for case in cases]
    except NotRun as error:
        raise BadInput(str(error)) from None
    if not found:
        raise BadInput(f"no case in {arguments.cases} has been run on {target.backend}")
    for effect in Effect:
        for one in (one for one in found if one.effect is effect):
            row = (effect.value, one.name, ", ".join(one.ops) or "-", one.detail)
            print("\t".join(one_line(cell, 400) for cell in row).rstrip())
    print(f"{target.backend} {version}: {totals(found)}")
    effects = {one.effect for one in found}
    return 1 if Effect.REGRESSION in effects else 3 if effects == {Effect.NOT_RUN} else 0


def _target(text: str) -> Target:
    try:
        target = parse_target(text)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if target.version is None:
        raise BadInput(f"--backend needs a release or a build, as in {target.backend}@newest")
    return target


def _retest(case: retest_cases.RetestCase, version: str, host: Host) -> Retested:
    """Raises only SandboxUnavailable."""
    if case.model is None:
        return Retested(name=case.name, effect=Effect.NOT_RUN, detail="its files are no longer stored")
    log.info("Running %s", case.name)
    assignment = case.trail.rerun(version, case.model)
    with job_folder(host.cache) as folder:
        try:
            case.restore(folder)
            for _ in range(FLAKY_REPEATS if case.finding and case.finding.flaky else 1):
                found = child.investigate(assignment, folder, host)
                if found.runs[0].outcome != "passes":
                    break
        except SandboxUnavailable:
            raise
        except (MissingFile, OSError, UnknownRelease) as error:
            return Retested(name=case.name, effect=Effect.NOT_RUN, detail=str(error))
    if found.runs[0].outcome != "not-run":
        case.record(assignment, replace(found, texts={}))
    return compare(case.name, case.finding, case.history, observed(found, case.model))
