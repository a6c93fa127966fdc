"""`whichop publish`: post chosen answers of a backfill or of shadow mode, without running them again."""

from __future__ import annotations

import argparse

from bot.cli.store import find_repository, issue_number
from bot.errors import BadInput
from bot.github.errors import GitHubError
from bot.service import backfill
from bot.service.context import open_service
from bot.service.hosting.start import open_bot, refusing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repository", metavar="OWNER/REPO")
    parser.add_argument("numbers", nargs="+", metavar="N", help="the issues whose answers are posted")


def main(arguments: argparse.Namespace) -> int:
    numbers = dict.fromkeys(issue_number(text.removeprefix("#")) for text in arguments.numbers)
    settings = open_bot()
    with refusing():
        service = open_service(settings)
    with service.session() as session:
        repository = find_repository(session, arguments.repository)
    if not settings.serves(repository.owner):
        raise BadInput(f"WHICHOP_ACCOUNTS does not list the owner of {repository.full_name}")
    status = 0
    for number in numbers:
        try:
            reason = backfill.publish(service, repository.id, number)
        except GitHubError as error:
            reason = str(error)
        print(f"{repository.full_name}#{number}: {f'not posted: {reason}' if reason else 'posted'}")
        status = 1 if reason else status
    return status
