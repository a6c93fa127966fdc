"""`whichop action`: one of the three jobs of the GitHub Actions workflow."""

from __future__ import annotations

import argparse
import logging
import sys
import traceback
from pathlib import Path

from bot.action import artifacts
from bot.action.runner import for_log, output_to
from bot.cli.progress import exit_on_sigterm, show_progress
from bot.errors import BadInput
from runners.backends import POOLS
from runners.errors import BadSetting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", choices=("plan", "run", "post"))
    parser.add_argument("--dir", type=Path, required=True, help="the folder that the three jobs share")
    parser.add_argument("--pool", choices=POOLS, help="for `run` (default: each that the plan has)")


def _step(step: str, folder: Path, pool: str | None) -> str:
    if step == "run":
        from bot.action.run import run

        return run(folder, pool)
    from bot.action.context import from_environment
    from bot.action.plan import plan
    from bot.action.post import post

    return from_environment(folder).retried(plan if step == "plan" else post)


def main(arguments: argparse.Namespace) -> int:
    step, folder = arguments.step, arguments.dir.resolve()
    logs = {
        "plan": folder / "plan.log",
        "run": folder / artifacts.RESULTS / f"{arguments.pool or 'run'}.log",
        "post": folder / "post.log",
    }
    try:
        logs[step].parent.mkdir(parents=True, exist_ok=True)
        logs[step].unlink(missing_ok=True)
        logs[step].touch()
    except OSError as error:
        raise BadInput(f"--dir {arguments.dir} cannot be written: {error.strerror}") from None
    exit_on_sigterm()
    show_progress(logging.INFO)
    try:
        with output_to(logs[step]):
            said = _step(step, folder, arguments.pool)
    except (BadInput, BadSetting) as error:
        raise BadInput(for_log(str(error))) from None
    except Exception:
        print(*map(for_log, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
        return 1
    print(for_log(said))
    return 0
