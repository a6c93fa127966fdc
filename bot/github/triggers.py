"""Which events give a command, and which may start a run unasked."""

from __future__ import annotations

from bot.github import commands
from bot.github.configuration import Configuration
from bot.github.payloads import Event
from bot.github.thread import Thread

REFUSAL = "Only the issue's author and people with triage rights or more can give whichop this command."


def command_of(event: Event) -> commands.Command | None:
    """A new comment's, or one that its own author has corrected."""
    if event.comment is None or event.action == "deleted":
        return None
    command = commands.find(event.comment.body or "")
    if command is None or event.action == "created":
        return command
    old = event.changes.body if event.changes else None
    if old is None or event.sender is None or event.sender.login != event.comment.author.login:
        return None
    earlier = commands.find(old.text or "")
    return command if earlier is None or (earlier.mistake and not command.mistake) else None


def triggered(configured: Configuration, thread: Thread, event: Event) -> bool:
    issue = thread.issue
    if issue.state != "open" or issue.locked or thread.veto:
        return False
    if configured.trigger == "label":
        return configured.label.lower() in issue.label_names
    # A triage bot may put on the trigger's label, but its other labels start nothing.
    labelled_by_bot = event.action == "labeled" and event.sender and event.sender.is_bot
    return configured.trigger == "issues" and not labelled_by_bot
