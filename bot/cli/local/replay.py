"""Answers one issue as the App would unasked, and keeps the answer in the issue's own folder."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.cli.local import flow, kept, out
from bot.cli.local.listing import Listed
from bot.cli.local.sources import Sources
from bot.errors import BadInput
from bot.github.thread import Thread
from bot.intake import Report
from bot.judge import Result, would_start
from bot.pipeline import Choices, Done, Known
from bot.render import comment
from runners.host import Host
from runners.settings import local_settings
from workers.contracts.subject import Prepared

log = logging.getLogger(__name__)

# Written last, so a folder that has it is complete.
RECORD = "replay.json"
_NOT_STARTED = "the App would run it only when asked"
_VERSION = version("whichop")


class Replayed(Struct, frozen=True, kw_only=True):
    """What the page shows of an issue, and what tells whether it must be done again."""

    number: int
    title: str = ""
    url: str | None = None
    verdict: str = "not-run"
    ops: tuple[str, ...] = ()
    quiet: bool = True
    silence: str | None = None
    ran: bool = False
    comment: str = ""
    files: tuple[str, ...] = ()
    faulted: bool = False  # whichop failed or met a passing fault, so it is tried again
    listing: str = ""  # a hash of the issue as it was listed, which spares asking for its comments
    report: str = ""  # a hash of what was read from it, which a label or a bystander does not change


@dataclass(frozen=True)
class Replay:
    out: Path
    host: Host
    offline: bool

    def issue(self, issue: Listed, read: Callable[[Listed], Thread]) -> tuple[Replayed, bool]:
        """Its record, and whether that is an earlier replay's."""
        folder, listing = self.out / str(issue.number), self._hash(issue)
        earlier = _record_in(folder)
        if earlier and not earlier.faulted and earlier.listing == listing:
            return earlier, True
        thread = read(issue)
        record = Replayed(number=issue.number, title=_text(issue.title), url=_text(issue.page) or None)
        with flow.job_folder(self.host.cache) as job:
            try:
                report = thread.report()
                record = replace(record, listing=listing, report=self._hash(report))
                if earlier and not earlier.faulted and earlier.report == record.report:
                    return _keep(replace(earlier, listing=listing), folder), True
                done = self._answer(report, thread, job)
                result, faulted = done.result, done.own_fault or bool(done.setback)
                text = comment(result, commands=True)
            except BadInput:
                raise  # It is about this machine, so every later issue would meet it too.
            except Exception as error:
                if local_settings().debug:
                    raise
                why = _text(f"whichop itself failed ({type(error).__name__}: {error!s:.300})")
                result, faulted = Result(verdict="not-run", reason=why, quiet=True, silence=why), True
                done, text = Done(result), comment(result)
            _clear(folder, earlier)
            out.make_folder(folder)
            out.write(result, text, job, folder, ())
            kept.keep(done, job, folder)
        record = replace(
            record,
            verdict=result.verdict,
            ops=result.findings[0].ops if result.findings else (),
            quiet=result.quiet,
            silence=result.silence,
            ran=any(run.outcome != "not-run" for run in result.runs),
            comment=text,
            files=tuple(result.files),
            faulted=faulted,
        )
        return _keep(record, folder), False

    def _answer(self, report: Report, thread: Thread, job: Path) -> Done:
        if thread.veto or not would_start(report):
            unstarted = Prepared(not_run=_NOT_STARTED if report.has_material else None)
            result = Known(report=report, prepared=unstarted, veto=thread.veto).result()
            assert result
            return Done(result)
        if report.has_material:
            log.info("Starting on #%d: %s", thread.issue.number, report.title)
        sources = Sources(report=report, files=(), has_report_or_script=True)
        return flow.answer(sources, Choices(), job, self.host, offline=self.offline, table=False)

    def _hash(self, value: object) -> str:
        return hashlib.sha256(ascii((_VERSION, self.offline, value)).encode()).hexdigest()


def _text(text: str | None) -> str:
    """JSON can spell half of a character, which no file can hold."""
    return (text or "").encode(errors="replace").decode()


def _record_in(folder: Path) -> Replayed | None:
    try:
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=Replayed)
    except (OSError, msgspec.MsgspecError):
        return None
    return record if (folder / "result.json").is_file() else None


def _keep(record: Replayed, folder: Path) -> Replayed:
    out.write_whole(folder / RECORD, msgspec.json.encode(record))
    return record


def _clear(folder: Path, earlier: Replayed | None) -> None:
    """Only what a replay wrote is removed, since `--out` may be a folder with other things in it."""
    if earlier:
        written = {RECORD, *earlier.files, *(f"{name}.data" for name in earlier.files)}
        for path in folder.iterdir():
            if path.name in written and path.is_file():
                path.unlink()
