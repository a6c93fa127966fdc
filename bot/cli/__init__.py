"""The `whichop` command. Each subcommand is one module, imported only when it is chosen."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from bot.errors import BadInput
from runners.errors import BadSetting, UnknownBackend

# `bot.cli.NAME` has `add_arguments(parser)` and `main(arguments) -> int`.
COMMANDS = {
    "run": "reproduce a report, a model or a script, and print the comment",
    "replay": "show what the App would have said on a list of issues, and post nothing",
    "retest": "run stored cases on one release or build, and exit with 1 on a regression",
    "read": "show what would be taken from a report",
    "serve": "answer GitHub's webhooks",
    "action": "do one job of the GitHub Actions workflow",
    "worker": "take jobs from one pool of a fleet",
    "status": "show the workers, queues and unfinished jobs",
    "cases": "list stored cases with their pages, or print one's comment",
    "backfill": "have the App work through a repository's open issues, and post nothing",
    "publish": "post chosen answers of a backfill or of shadow mode",
    "digest": "re-run stored cases on new releases and post what changed",
    "doctor": "check what this machine can run",
    "setup": "create the GitHub App and write its settings, or write the Action's workflow",
}


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else list(words)
    parser = argparse.ArgumentParser(
        prog="whichop", description="Reproduce a model bug report and name the failing op."
    )
    parser.add_argument("--version", action="store_true", help="print whichop's version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()
    }
    if not words or words[0] not in COMMANDS:
        if not parser.parse_args(words).version:
            parser.error("name a command, such as `whichop run report.md`")
        from importlib.metadata import version

        print("whichop", version("whichop"))
        return 0

    command = importlib.import_module(f"bot.cli.{words[0]}")
    own = parsers[words[0]]
    command.add_arguments(own)
    # People write options between their files. argparse allows that only without subcommands.
    has_subcommands = any(action.nargs == argparse.PARSER for action in own._actions)
    arguments = (own.parse_args if has_subcommands else own.parse_intermixed_args)(words[1:])
    try:
        status: int = command.main(arguments)
        sys.stdout.flush()
    except (BadInput, BadSetting, UnknownBackend) as error:
        print(f"whichop: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again while it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
