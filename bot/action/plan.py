"""The first job: says what is to be run, and on which pools. It writes nothing to GitHub."""

from __future__ import annotations

from bot.action import artifacts, digest, limits, runner
from bot.action.artifacts import Plan
from bot.action.context import ActionContext
from bot.action.decision import decide
from bot.github.configuration import PATH
from bot.render.mistakes import mistakes_note
from runners import backends


def plan(context: ActionContext) -> str:
    """Gives one line for the log."""
    made, post, stop, person = Plan(run_id=context.run_id), False, False, 0
    if context.is_digest:
        made = digest.plan(context)
        post = bool(made.cases or made.reports)
    elif decision := decide(context):
        configured, case, charged = decision.configured, decision.case, decision.charged
        if note := mistakes_note(PATH, configured.mistakes, configured.trigger == "commands"):
            runner.summarize(note)
        if case and charged and limits.is_reached(context, decision.state, charged):
            made = Plan(run_id=context.run_id, over_limit=True)
        elif case:
            made, person = Plan(run_id=context.run_id, cases=(case,)), charged.id if charged else 0
        post, stop = bool(made.cases or decision.asking or decision.take_down), decision.stop
    pools = tuple(pool for pool in backends.POOLS if any(pool in case.pools for case in made.cases))
    artifacts.write(context.folder / artifacts.PLAN, made)
    runner.set_outputs({"pools": pools, "post": post, "stop": stop, "person": person})
    if made.over_limit:
        return f"Not run: {limits.in_words(context)} is used up."
    return f"To run on: {', '.join(pools)}." if pools else "Nothing to run."
