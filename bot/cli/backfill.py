"""`whichop backfill`: have the running service work through a repository's open issues, and post nothing."""

from __future__ import annotations

import argparse
import itertools
import re

from bot.errors import BadInput
from bot.github.errors import GitHubError, Missing
from bot.render.text import counted
from bot.service import backfill
from bot.service.context import open_service
from bot.service.hosting.start import open_bot, refusing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repository", metavar="OWNER/REPO", help="one on which the App is installed")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--limit", type=int, metavar="N", help="only the N newest issues")
    how.add_argument("--stop", action="store_true", help="start no more of them")


def main(arguments: argparse.Namespace) -> int:
    name = arguments.repository
    if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", name, re.ASCII):
        raise BadInput(f"{name!r} is not OWNER/REPO")
    if arguments.limit is not None and arguments.limit < 1:
        raise BadInput("--limit must be 1 or more")
    settings = open_bot()
    if not settings.serves(name.partition("/")[0]):
        raise BadInput(f"WHICHOP_ACCOUNTS does not list the owner of {name}")
    with refusing():
        service = open_service(settings)
    try:
        repository = backfill.meet(service, name)
        issues = () if arguments.stop else service.remote(repository).open_issues()
        numbers = tuple(issue.number for issue in itertools.islice(issues, arguments.limit))
    except Missing:
        raise BadInput(f"the App is not installed on {name}") from None
    except GitHubError as error:
        raise BadInput(f"the issues of {name} cannot be read: {error}") from None
    backfill.set_backlog(service, repository.id, numbers)
    if arguments.stop:
        print(f"{name}: stopped, with {counted(len(repository.backlog), 'issue')} left.")
    else:
        print(
            f"{name}: `whichop serve` will look at {counted(len(numbers), 'open issue')}, and post nothing."
        )
        print(f"Read the answers with `whichop cases {name}`, and post one with `whichop publish {name} N`.")
    return 0
