"""`whichop cases`: the operator's view of what was run, which is how shadow mode is read."""

from __future__ import annotations

import argparse

import msgspec
from sqlalchemy import select

from bot.cli.store import find_repository, issue_number, open_store
from bot.errors import BadInput
from bot.service import overview
from bot.service.digest import stored
from bot.service.results import page_url
from bot.service.store.tables import Repository


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "which",
        nargs="?",
        default="",
        metavar="OWNER/REPO[#N]",
        help="with a number, print that issue's comment",
    )
    parser.add_argument("--json", action="store_true", help="print the facts of the overview page")


def main(arguments: argparse.Namespace) -> int:
    name, _, text = arguments.which.partition("#")
    number = issue_number(text) if text else None
    with open_store() as (settings, session):
        every = select(Repository).order_by(Repository.full_name)
        repositories = [find_repository(session, name)] if name else session.scalars(every).all()
        cases = [case for one in repositories for case in stored.cases(session, one.id)]
        chosen = [case for case in cases if number in (None, case.number)]
        if arguments.json and (chosen or number is None):
            found = [one for one in overview.facts(settings, cases) if number in (None, one.number)]
            print(msgspec.json.format(msgspec.json.encode(found), indent=2).decode())
            return 0
        if not chosen:
            raise BadInput(f"nothing is stored{f' for {arguments.which}' if name else ''}")
        for case in chosen:
            job, issue = case.jobs[-1], f"{case.repository.full_name}#{case.number}"
            row = (issue, job.verdict or "running", overview.state(job), page_url(settings, job))
            print(job.comment or "There is no result yet." if text else "\t".join(filter(None, row)))
    return 0
