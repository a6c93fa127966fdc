"""`whichop replay`: show what the App would have said on a list of issues. It posts nothing."""

from __future__ import annotations

import argparse
import contextlib
import logging
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bot.cli.local import out
from bot.cli.local.listing import Listed, Malformed, items_in, listed
from bot.cli.local.replay import Replay, Replayed
from bot.cli.local.tracker import NotOnGitHub, open_tracker
from bot.cli.progress import exit_on_sigterm, show_progress
from bot.github.thread import Thread
from bot.render.pages import render
from runners.host import this_host

log = logging.getLogger(__name__)

REPOSITORY = re.compile(
    r"(?:https://github\.com/)?(?P<name>[A-Za-z0-9][\w-]*/(?!\.+(/|$))[\w.-]+)(?<!\.json)(/issues)?/?",
    re.ASCII,
)
# A long replay can be read while it goes on. A page of thousands of issues takes a second to write.
PAGE_EVERY_SECONDS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "issues",
        metavar="ISSUES",
        help="OWNER/REPO, or a file (- for standard input) with a JSON list of issues, "
        "as GitHub's REST API or `gh issue list --json` gives them",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("whichop-replay"),
        metavar="DIR",
        help="write index.html and a folder for each issue here (default: whichop-replay)",
    )
    parser.add_argument("--offline", action="store_true", help="fetch no links (packages still install)")


def main(arguments: argparse.Namespace) -> int:
    replay = Replay(arguments.out, this_host(), arguments.offline)
    show_progress(logging.INFO)
    exit_on_sigterm()
    source = arguments.issues
    with contextlib.ExitStack() as stack:
        if (named := REPOSITORY.fullmatch(source)) and not Path(source).is_file():
            tracker = stack.enter_context(open_tracker(named["name"]))
            _replay(replay, named["name"], tracker.issues(), tracker.thread, named["name"])
        else:
            items = items_in(source)
            _warn_of_gaps([item for item in items if isinstance(item, dict)])
            _replay(replay, Path(source).name if source != "-" else "issues", items, Listed.thread)
    return 0


def _warn_of_gaps(issues: list[dict[str, object]]) -> None:
    if issues and not any("body" in issue for issue in issues):
        log.warning(
            "No issue has a body: list them with --json number,title,body,author,createdAt,url,comments"
        )
    elif any(isinstance(count := issue.get("comments"), int) and count for issue in issues):
        log.warning("This list only counts comments, so what reporters added in theirs is not read")


def _replay(
    replay: Replay,
    name: str,
    items: Iterable[object],
    read: Callable[[Listed], Thread],
    repository: str | None = None,
) -> None:
    done: dict[int, Replayed] = {}
    skipped: list[str] = []
    total = f"/{len(items)}" if isinstance(items, list) else ""
    page = replay.out / "index.html"

    def write_page(finished: bool) -> float:
        html = render(
            "replay.html", name=name, issues=list(done.values()), skipped=skipped, finished=finished
        )
        out.write_whole(page, html.encode(errors="replace"))
        return time.monotonic()

    out.make_folder(replay.out)
    written_at = time.monotonic()
    try:
        for position, item in enumerate(items, 1):
            try:
                issue = listed(item, repository)
                if issue.is_pull_request:
                    continue
                if issue.number in done:
                    raise Malformed("an earlier issue has the same number")
                record, resumed = replay.issue(issue, read)
            except (Malformed, NotOnGitHub) as error:
                skipped.append(f"{_name(item, position)}: {error}")
                log.warning("Skipped %s", skipped[-1])
                continue
            done[record.number] = record
            log.info("%d%s #%d %s", position, total, record.number, _outcome(record, resumed))
            if time.monotonic() - written_at > PAGE_EVERY_SECONDS:
                written_at = write_page(finished=False)
    except BaseException:
        if done:
            write_page(finished=False)
            log.warning(
                "Stopped early. %s has those done so far, and the same command goes on from there", page
            )
        raise
    write_page(finished=True)
    posted = sum(not one.quiet for one in done.values())
    print(f"whichop would have commented on {posted:,} of {len(done):,} issues: see {page}")
    if skipped:
        print(f"{len(skipped):,} could not be read, and the page names them")
    if faulted := [f"#{one.number}" for one in done.values() if one.faulted]:
        print(f"A fault or an outage stopped {', '.join(faulted)}: the same command tries those again")


def _name(item: object, position: int) -> str:
    number = item.get("number") if isinstance(item, dict) else None
    if isinstance(number, int):
        return f"#{number}"
    title = item.get("title") if isinstance(item, dict) else None
    return f"item {position} of the list" + (f" ({title[:80]})" if isinstance(title, str) else "")


def _outcome(record: Replayed, resumed: bool) -> str:
    verdict = " ".join([record.verdict, *record.ops])
    if resumed:
        return f"{verdict}, done before"
    return f"{verdict}, silent: {record.silence}" if record.quiet else f"{verdict}, would comment"
