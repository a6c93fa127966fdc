"""Which of a result's files may be handed out."""

from bot.judge.result import Result
from workers.contracts.observation import Minimal


def _is_shareable(minimal: Minimal, private: bool) -> bool:
    """A model that holds the reporter's values is handed out only if it is a small part of a public one."""
    return not minimal.reporters_weights or (not private and 2 * minimal.nodes <= minimal.of_nodes)


def shareable(result: Result, private: bool) -> list[str]:
    """The names of the files that may be handed out."""
    names = [one.script for one in (result.rewrite, result.partial_rewrite) if one]
    names += [result.workaround.script] if result.workaround else []
    for finding in result.findings:
        if (minimal := finding.minimal) and _is_shareable(minimal, private):
            names += filter(None, (minimal.model, minimal.inputs, minimal.script))
            names += [test.file for test in minimal.tests]
    return names
