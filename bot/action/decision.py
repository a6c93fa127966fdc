"""What an event on an issue calls for. `post` decides it again, so that it need not trust the plan."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from bot.action import limits, pools, threads
from bot.action.artifacts import PlannedCase
from bot.action.context import ActionContext
from bot.action.marks import short_hash
from bot.action.threads import ThreadState
from bot.digest import offers
from bot.github.commands import RUNNING, STOPPED, STOPPING, USAGE, WITHDRAWN, Command
from bot.github.configuration import Configuration
from bot.github.errors import Missing
from bot.github.payloads import Event, IssueComment, User
from bot.github.triggers import REFUSAL, command_of, triggered
from bot.intake import Report
from bot.judge import would_start
from bot.pipeline import Choices, WhenToSearch
from bot.render.text import code, sentence
from runners import backends

ACTIONS = {
    "issues": ("opened", "reopened", "edited", "labeled"),
    "issue_comment": ("created", "edited", "deleted"),
}
_RECEIPTS = {
    "stop": STOPPED,
    "wrong": WITHDRAWN,
    "forget": "The result is removed. The files of earlier runs go when their artifacts expire.",
}


@dataclass(frozen=True, kw_only=True)
class Decision:
    state: ThreadState
    configured: Configuration
    case: PlannedCase | None = None  # to run and answer
    charged: User | None = None  # whose daily limit it counts against
    asking: IssueComment | None = None  # holds the command
    understood: bool = True
    reply: str | None = None
    receipt: str | None = None  # said only where a reaction cannot be
    stop: bool = False
    take_down: bool = False


def decide(context: ActionContext) -> Decision | None:
    """None for an event that is none of ours."""
    event = context.event
    if event.issue is None or event.issue.pull_request is not None:
        return None
    if event.action not in ACTIONS.get(context.event_name, ()):
        return None
    if event.comment and event.comment.author.is_bot:
        return None
    try:
        issue = context.remote.issue(event.issue.number, event.issue.id)
        state = threads.read(context, issue, context.remote.comments(issue.number))
    except Missing:
        return None
    nothing = Decision(
        state=state, configured=context.read_configuration(), take_down=_withdrawn(state, event)
    )
    if event.comment and (command := command_of(event)):
        return _on_command(context, nothing, event.comment, command)
    return _unasked(context, nothing)


def _withdrawn(state: ThreadState, event: Event) -> bool:
    """Whether the answer used a link that is no longer on the issue, or text that this event removed."""
    if state.mark is None:
        return False
    if event.action in ("edited", "deleted"):
        earlier = state.thread.before(event).report(asked=state.mark.asked)
        if state.thread.lacks(earlier):
            return True
    links = state.thread.report(asked=state.mark.asked).links
    return not {short_hash(link.url) for link in links}.issuperset(state.mark.links)


def _case(
    context: ActionContext, decision: Decision, report: Report, command: Command | None, by_maintainer: bool
) -> PlannedCase:
    configured, settings = decision.configured, context.settings
    search = WhenToSearch.IF_REPRODUCED if settings.bisect and configured.bisect else WhenToSearch.NEVER
    choices = Choices(
        backends=command.targets if command else (),
        defaults=configured.backends,
        # Each job installs its backends anew, so the table has only the smallest.
        table=(backends.BASELINE,),
        search=WhenToSearch.ALWAYS if command and command.name == "bisect" else search,
    )
    return PlannedCase(
        number=decision.state.thread.issue.number,
        report=report,
        choices=choices,
        pools=pools.choose(report, choices, context.pools),
        most_mib=None if by_maintainer else settings.unasked_mib,
    )


def _on_command(
    context: ActionContext, nothing: Decision, comment: IssueComment, command: Command
) -> Decision:
    state, taken = nothing.state, dataclasses.replace(nothing, asking=comment)
    by_maintainer = state.can_triage(comment.author.login)

    def replied(text: str, understood: bool) -> Decision:
        if not by_maintainer and not limits.may_be_answered(state, comment.author):
            return nothing
        return dataclasses.replace(taken, reply=text, understood=understood)

    if command.name == "help" and not command.mistake:
        return replied(USAGE, True)
    if not by_maintainer and not state.thread.issue.is_by(comment.author):
        return replied(REFUSAL, False)
    if command.mistake:
        return replied(f"{sentence(command.mistake, 600)}\n\n{USAGE}", False)
    if refusal := offers.refusal(command.targets):
        return replied(refusal, False)
    later = {name for at, name in state.given if at > comment.id}
    if command.name in STOPPING:
        return dataclasses.replace(
            taken,
            receipt=_RECEIPTS[command.name],
            stop=later.isdisjoint(RUNNING),
            take_down=taken.take_down or command.name != "stop",
        )
    if command.name not in RUNNING:
        return replied(f"{code(f'/whichop {command.name}')} needs the App, and this is the Action.", False)
    if not later.isdisjoint(STOPPING):
        return taken
    case = _case(context, nothing, state.thread.report(asked=True), command, by_maintainer)
    return dataclasses.replace(taken, case=case, charged=None if by_maintainer else comment.author)


def _is_new(context: ActionContext, decision: Decision, report: Report) -> bool:
    """A quiet run leaves no trace, so the event itself must be what changed something."""
    event, thread, mark = context.event, decision.state.thread, decision.state.mark
    if event.action == "reopened" or (mark and mark.run_id == context.run_id):
        return True
    if mark and mark.fingerprint == report.fingerprint:
        return False
    if event.action == "opened":
        return True
    if event.action == "labeled":
        if decision.configured.trigger == "label":
            return not event.label or event.label.name.lower() == decision.configured.label.lower()
        # A form's labels come in its author's name, at the same moment as `opened`.
        return not (event.sender and thread.issue.is_by(event.sender))
    before = thread.before(event)
    if event.changes and event.changes.title:
        before = dataclasses.replace(
            before, issue=replace(before.issue, title=event.changes.title.text or "")
        )
    return report.fingerprint != before.report().fingerprint


def _unasked(context: ActionContext, nothing: Decision) -> Decision:
    thread, event = nothing.state.thread, context.event
    if nothing.state.muted or not triggered(nothing.configured, thread, event):
        return nothing
    report = thread.report()
    # The comment that came with a transferred issue must be given its new place.
    moved = event.changes and event.changes.old_issue
    if not (moved or _is_new(context, nothing, report)) or not would_start(report, context.available):
        return nothing
    case = _case(context, nothing, report, None, by_maintainer=False)
    return dataclasses.replace(nothing, case=case, charged=thread.issue.author)
