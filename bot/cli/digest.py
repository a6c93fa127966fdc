"""`whichop digest`: make this week's digest now, on the workers of the running service."""

from __future__ import annotations

import argparse
import sys
import time

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from bot.digest.week import week_of
from bot.errors import BadInput
from bot.github.errors import GitHubError
from bot.service.context import Service, open_service
from bot.service.digest import rounds, weekly
from bot.service.hosting.start import open_bot, refusing
from bot.service.store.tables import Repository
from workers.fleet import UNREACHABLE

POLL_SECONDS = 1
ENDINGS = {
    "posted": "this week's digest is #{number}",
    "quiet": "nothing changed, so nothing was posted",
    "off": "the digest is off: it needs `digest: true` in .github/whichop.yml, and an account that is served",
    "shadow": "nothing is posted in shadow mode: --dry-run prints it",
    "refused": "GitHub refused the issue: see that the App may write issues there",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repositories", nargs="*", metavar="OWNER/NAME", help="by default, all that have a case"
    )
    parser.add_argument("--dry-run", action="store_true", help="run the cases and print it, but post nothing")


def main(arguments: argparse.Namespace) -> int:
    settings = open_bot()
    with refusing():
        service = open_service(settings)
    try:
        with service.session() as session:
            for repository in _chosen(session, arguments.repositories):
                print(f"{repository.full_name}: running its cases on new releases", file=sys.stderr)
                with weekly.lock(service, repository):
                    (_show if arguments.dry_run else _post)(service, session, repository)
    except (ValueError, GitHubError, OperationalError, *UNREACHABLE) as error:
        raise BadInput(str(error).splitlines()[0]) from None
    return 0


def _chosen(session: Session, names: list[str]) -> list[Repository]:
    known = {
        one.full_name.lower(): one for one in session.scalars(select(Repository).order_by(Repository.id))
    }
    if unknown := [name for name in names if name.lower() not in known]:
        raise BadInput(f"no case of {unknown[0]} is stored")
    if not known:
        print("No case is stored yet.")
    return [known[name.lower()] for name in names] or list(known.values())


def _show(service: Service, session: Session, repository: Repository) -> None:
    week = week_of(time.time())
    while (news := rounds.advance(service, session, repository.id, week, patient=False)) is None:
        time.sleep(POLL_SECONDS)
    if not news.changed:
        print(f"{repository.full_name}: nothing changed, so this would not be posted", file=sys.stderr)
    print("# {}\n\n{}".format(*weekly.title_and_body(service, repository, news, week)))


def _post(service: Service, session: Session, repository: Repository) -> None:
    while (digest := weekly.step(service, session, repository, time.time(), asked=True)).finished_at is None:
        time.sleep(POLL_SECONDS)
    print(f"{repository.full_name}: {ENDINGS[digest.state].format(number=digest.number)}")
