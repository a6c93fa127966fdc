"""`whichop cases`: the operator's view of what was run, which is how shadow mode is read."""

from __future__ import annotations

import argparse

import msgspec
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session, selectinload

from bot.errors import BadInput
from bot.service.results import page_url
from bot.service.store.database import connect
from bot.service.store.tables import Case, Repository
from bot.settings import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "which",
        nargs="?",
        default="",
        metavar="OWNER/REPO[#N]",
        help="with a number, print that issue's comment",
    )


def main(arguments: argparse.Namespace) -> int:
    name, _, number = arguments.which.partition("#")
    if number and not (number.isascii() and number.isdigit() and len(number) < 19):
        raise BadInput(f"{number!r} is not an issue's number")
    query = select(Case).join(Repository).where(Case.jobs.any()).options(selectinload(Case.jobs))
    if name:
        query = query.where(func.lower(Repository.full_name) == name.lower())
    if number:
        query = query.where(Case.number == int(number))
    try:
        settings = load()
        if not settings.has_database:
            raise BadInput(
                f"{settings.data_dir} has no database: has `whichop serve` run with these settings?"
            )
        with Session(connect(settings.database)) as session:
            jobs = [
                case.jobs[-1] for case in session.scalars(query.order_by(Repository.full_name, Case.number))
            ]
            if not jobs:
                raise BadInput(f"nothing is stored{f' for {arguments.which}' if name else ''}")
            for job in jobs:
                case = job.case
                state = "posted" if case.shown_job == job.id else "would be posted" if job.wanted else "quiet"
                row = (
                    f"{case.repository.full_name}#{case.number}",
                    job.verdict or "running",
                    state,
                    page_url(settings, job),
                )
                print(job.comment or "There is no result yet." if number else "\t".join(filter(None, row)))
    except msgspec.MsgspecError as error:
        raise BadInput(f"a stored case cannot be read: {error}") from None
    except SQLAlchemyError:
        raise BadInput("the database cannot be read: has `whichop serve` run with these settings?") from None
    return 0
