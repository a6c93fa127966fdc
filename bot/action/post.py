"""The last job: judges the records, and keeps the issue's one comment and its label in step."""

from __future__ import annotations

import dataclasses
import time

from msgspec.structs import replace

from bot.action import artifacts, digest, limits, results, runner
from bot.action.artifacts import Plan, PlannedCase
from bot.action.context import ActionContext
from bot.action.decision import Decision, decide
from bot.action.marks import AnswerMark, ReplyMark, marked, short_hash
from bot.fetch.gathering import MOST_LINKS
from bot.github.configuration import PATH
from bot.github.errors import GitHubRefused
from bot.judge import Result, result_json
from bot.judge.sharing import shareable
from bot.render.mistakes import mistakes_note
from bot.render.phrases import run_counter
from bot.render.text import sentence


def post(context: ActionContext) -> str:
    """Gives one line for the log."""
    plan = artifacts.read(context.folder / artifacts.PLAN, context.folder, Plan)
    if plan and plan.run_id != context.run_id:
        plan = None
    try:
        if context.is_digest:
            return digest.post(context, plan or Plan(run_id=context.run_id))
        decision = decide(context)
        return _carry_out(context, decision, plan) if decision else "Nothing to post."
    except GitHubRefused as error:  # The issue was locked or deleted meanwhile.
        return f"Nothing is posted: {error}"


def _carry_out(context: ActionContext, decision: Decision, plan: Plan | None) -> str:
    mark, case = decision.state.mark, _as_it_was_run(decision, plan)
    if decision.case and plan and plan.over_limit:
        reply = f"Not run: {limits.in_words(context)} is used up."
        decision = dataclasses.replace(decision, reply=reply, understood=False)
    if mark and mark.run_id > context.run_id:
        said = "A newer run has answered."
    elif case:
        said = _answer(context, decision, case)
    elif decision.take_down:
        said = _take_down(context, decision)
    else:
        said = "There is no result to post."
    _reply(context, decision)
    return said


def _as_it_was_run(decision: Decision, plan: Plan | None) -> PlannedCase | None:
    """The plan can tell that the issue has changed since. It cannot name another, or make a run asked for."""
    case = decision.case
    if case is None or plan is None:
        return case
    if not plan.cases:
        return None
    report = plan.cases[0].report
    if report.fingerprint == case.report.fingerprint:
        return case
    # The change has started a run of its own, but a command must be answered.
    if decision.asking is None or decision.state.thread.lacks(report):
        return None
    return replace(case, report=report)


def _note(decision: Decision) -> str:
    return mistakes_note(PATH, decision.configured.mistakes, decision.configured.trigger == "commands")


def _answer(context: ActionContext, decision: Decision, case: PlannedCase) -> str:
    state, remote, earlier = decision.state, context.remote, decision.state.mark
    issue = state.thread.issue
    result, text, followed = results.answer(context, case, state.words)
    again = earlier is not None and earlier.run_id == context.run_id
    serial = earlier.serial if earlier else 0
    if not again:
        serial += 1
    text = "\n\n".join(filter(None, (text.rstrip(), _note(decision), run_counter(serial))))
    _keep_files(context, case, result, text)

    wanted = bool(decision.asking or not result.quiet or (earlier and not decision.take_down))
    if not wanted:
        runner.summarize(f"> Not posted. {sentence(result.silence or 'nothing was proved')}")
    runner.summarize(text)
    if decision.configured.shadow or not wanted:
        if decision.take_down:
            _take_down(context, decision)
        return "The answer is in this job's summary, and is not posted."

    label = decision.configured.labels.get(result.verdict)
    mark = AnswerMark(
        run_id=context.run_id,
        issue_id=issue.id,
        serial=serial,
        first_at=earlier.first_at if earlier else time.time(),
        verdict=result.verdict,
        fingerprint=case.report.fingerprint,
        asked=decision.asking is not None,
        links=tuple(short_hash(link.url) for link in case.report.links[:MOST_LINKS]),
        label=label,
        followed=followed,
    )
    # The old label goes first, since only the old comment says which it is.
    if earlier and earlier.label and earlier.label != label:
        remote.remove_label(issue.number, earlier.label)
    for extra, _ in state.answers[1:]:
        remote.delete_comment(extra.id)
    if state.answers:
        remote.edit_comment(state.answers[0][0].id, marked(text, mark))
    else:
        remote.create_comment(issue.number, marked(text, mark))
    if label and (again or not earlier or earlier.label != label):
        remote.add_label(issue.number, label)
    return f"{'Edited' if state.answers else 'Posted'} the comment: {result.verdict}."


def _keep_files(context: ActionContext, case: PlannedCase, result: Result, text: str) -> None:
    out = context.folder / artifacts.FILES
    out.mkdir(exist_ok=True)
    (out / "result.json").write_bytes(result_json(result))
    (out / "comment.md").write_text(text, encoding="utf-8", errors="replace")
    for name in shareable(result, result.private):
        for pool in case.pools:
            artifacts.copy(
                artifacts.file_path(context.folder, pool, result.files[name]), context.folder, out / name
            )


def _take_down(context: ActionContext, decision: Decision) -> str:
    """Done in shadow mode too, since it posts nothing."""
    for comment, mark in decision.state.answers:
        if mark.label:
            context.remote.remove_label(decision.state.thread.issue.number, mark.label)
        context.remote.delete_comment(comment.id)
    return "Removed the comment."


def _reply(context: ActionContext, decision: Decision) -> None:
    """A reply goes under its command, where it is seen, and takes the place of the one before."""
    if decision.asking is None:
        return
    if decision.configured.shadow:
        runner.summarize(decision.reply or decision.receipt or "")
        return
    remote, issue, replies = context.remote, decision.state.thread.issue, decision.state.replies
    reacted = remote.react(decision.asking.id, "eyes" if decision.understood else "confused")
    text = decision.reply or (None if reacted else decision.receipt)
    if text and all(mark.run_id < context.run_id for _, mark in replies):
        mark = ReplyMark(run_id=context.run_id, issue_id=issue.id)
        remote.create_comment(issue.number, marked(f"{text}\n\n{_note(decision)}", mark))
    for comment, older in replies:
        if older.run_id < context.run_id:
            remote.delete_comment(comment.id)
