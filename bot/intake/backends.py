"""Which backend a report says is failing, as opposed to those that it compares with.

The first of these that points at one decides, and later ones break ties: the repository, the issue form,
the pasted error, the code, the title, the prose.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.intake.blocks import Block
from bot.intake.fields import Field, answer
from bot.intake.wording import Clause, Sense
from runners import backends
from runners.spec import Backend, Mentions

# The label under which a form asks for the provider.
PROVIDER_LABEL = r"execution providers?|target|ep"
# A statement of what is installed names a provider without saying that it is used.
_INVENTORY = re.compile(r"\W{0,4}[\w /()-]{1,40}[:|]\s*\S.{0,60}$")
_ALSO = re.compile(r"(?i)\b(both|also|too(?! \w)|as well|same)\b|都")
_GPU = r"gpu|grafikkarte|显卡|видеокарт"

_Test = Callable[[Mentions], object]


class Clues(NamedTuple):
    """Everything in a report that points at a backend."""

    title: Sequence[Clause]
    clauses: Sequence[Clause]
    fields: Sequence[Field]
    blocks: Sequence[Block]
    error: str
    repository: str


class Failing(NamedTuple):
    backends: tuple[Backend, ...] = ()
    runtime: Backend | None = None  # whose package's version counts
    elsewhere: str | None = None  # the provider that it fails on, if there is no backend for that


def failing_of(clues: Clues) -> Failing:
    runtime = _runtime(clues)
    if runtime is None:
        return Failing()
    # Another API of the same package stands in for its default provider only.
    api = next((one for one in _wrappers(runtime, clues) if one.package == runtime.package), runtime)
    known = {one.name: one for one in backends.every()} | {runtime.name: api}
    names = _providers(runtime, clues)
    found = tuple(known[name] for name in names if name in known)
    return Failing(found, runtime, None if found else names[0])


def _runtime(clues: Clues) -> Backend | None:
    code, form = _code(clues), _form(clues)
    logs = "\n".join(block.text for block in clues.blocks if block.kind == "log")
    known = {one.name: one for one in backends.every()}
    runtimes = {
        name: one.mentions
        for name, one in known.items()
        if not one.mentions.provider_of and (not one.mentions.wraps or _has_own_package(one))
    }
    names = _narrowed(
        runtimes,
        lambda one: _shows(one.repository, clues.repository.lower()),
        lambda one: _shows(f"^(?:{one.form})" if one.form else "", form),
        lambda one: _shows(one.error, clues.error) and not one.fallback,
        lambda one: _shows(one.code, code) or _shows(one.error, clues.error),
        lambda one: _said(clues.title, one.prose) - {"works"},
        lambda one: _said(clues.clauses, one.prose) - {"works"},
        lambda one: _said([*clues.title, *clues.clauses], one.prose) or _shows(one.code, logs),
    )
    if not names:
        return None
    runtime = known[runtimes[names[0]].wraps or names[0]]
    return next(filter(_has_own_package, _wrappers(runtime, clues)), runtime)


def _has_own_package(wrapper: Backend) -> bool:
    return backends.find(wrapper.mentions.wraps or wrapper.name).package != wrapper.package


def _wrappers(runtime: Backend, clues: Clues) -> list[Backend]:
    """The backends that are built on a runtime, and that the report shows to be in use."""
    code, form = _code(clues), _form(clues)
    shown = f"{code}\n{form}\n{clues.error}"
    clauses = [*clues.title, *clues.clauses]
    return [
        backend
        for backend in backends.every()
        if (one := backend.mentions).wraps == runtime.name and not _shows(one.unless, shown)
        if re.search(one.only_if, " ".join([shown, *(clause.text for clause in clauses)]))
        if _shows(one.repository, clues.repository.lower())
        or _shows(one.form, form)
        or _shows(one.error, clues.error)
        or _shows(one.code, code)
        or ((said := _said(clauses, one.prose)) and said != {"works"})
    ]


def _providers(runtime: Backend, clues: Clues) -> list[str]:
    """The names of the failing ones. The runtime's own name stands for its default provider."""
    default = runtime.mentions.default_provider or Mentions()
    providers = {
        **{one.name: one.mentions for one in backends.every() if one.mentions.provider_of == runtime.name},
        **runtime.mentions.other_providers,
    }
    code, ticked = _code(clues), [Clause(answer(clues.fields, PROVIDER_LABEL), None, 0, True)]
    clauses = [*clues.title, *(clause for clause in clues.clauses if not _INVENTORY.match(clause.text))]
    # "The GPU" means the usual provider, except as in "TensorRT fails on my GPU".
    if not any(_said([*clues.title, *ticked], one.prose) for one in providers.values()):
        usual = {name: one for name, one in providers.items() if one.fallback}
        providers |= {name: replace(one, prose=f"{one.prose}|{_GPU}") for name, one in usual.items()}
    candidates = {
        name: one
        for name, one in [*providers.items(), (runtime.name, default)]
        if _said(clauses, one.prose) - {None} != {"works"} or _shows(one.error, clues.error)
    }
    names = _narrowed(
        candidates,
        lambda one: one is not default and _said(ticked, one.prose),
        lambda one: _said(clues.title, one.prose) - {"works"},
        lambda one: _shows(one.error, clues.error),
        lambda one: _said(ticked, one.prose),
        lambda one: _said(clauses, one.prose) - {None} == {"fails"},
        lambda one: one is not default and _shows(one.code, code),
        lambda one: runtime.name not in candidates and _said(clauses, one.prose),
        last=default,
    )
    if (
        providers
        and names[:1] in ([], [runtime.name])
        and _names_another(clues, [default, *providers.values()])
    ):
        return ["another provider"]
    if names and names[0] != runtime.name and _is_alike(clauses, default, providers[names[0]]):
        return [names[0], runtime.name]
    failing = [name for name, one in candidates.items() if _said(clauses, one.prose) - {None} == {"fails"}]
    if not names or names[0] not in failing:
        return names[:1] or [runtime.name]
    together = [*clues.title, *ticked, *(c for c in clauses if c.sense == "fails" and _ALSO.search(c.text))]
    also = [name for name in failing if _said(together, candidates[name].prose)]
    return list(dict.fromkeys([names[0], *also]))


def _is_alike(clauses: Sequence[Clause], default: Mentions, failing: Mentions) -> bool:
    """As in "the CPU does the same". To do the same as a framework is to work."""
    ours = rf"\b(?:{default.prose or '(?!)'})(?: ?(?:execution ?)?provider| ep)?"
    alike = re.compile(
        rf"(?i){ours} (?:does|behaves|fails) the same(?: way)?(?: as (?:the )?(?:{failing.prose})|\W*$)"
        rf"|same (?:thing )?(?:happens|occurs) (?:on|with) (?:the )?{ours}"
    )
    return any(one.by_reporter and one.sense != "works" and alike.search(one.text) for one in clauses)


def _names_another(clues: Clues, known: Sequence[Mentions]) -> bool:
    """Whether the form, the title or the error names a provider that no backend lists."""
    said = " ".join([*(clause.text for clause in clues.title), clues.error])
    named = [answer(clues.fields, "execution providers?"), *re.findall(r"\b[A-Z]\w+ExecutionProvider", said)]
    return any(
        name and not any(_said([Clause(name, None, 0, True)], one.prose) for one in known) for name in named
    )


def _narrowed(candidates: dict[str, Mentions], *tests: _Test, last: Mentions | None = None) -> list[str]:
    """Those that pass the first test that any passes. Later ones break ties, which fallbacks lose."""
    names: list[str] = []
    for test in tests:
        if len(names) != 1:
            names = [name for name in names or candidates if test(candidates[name])] or names
    return sorted(names, key=lambda name: (candidates[name] is last, candidates[name].fallback))


def _shows(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text, re.M))


def _said(clauses: Sequence[Clause], pattern: str) -> set[Sense]:
    """What the reporter says of something: that it fails, that it works, or neither."""
    named = re.compile(rf"(?<![a-z0-9])(?:{pattern or '(?!)'})(?![a-z]{{2}})", re.I)
    return {
        clause.about(mention.start())
        for clause in clauses
        if clause.by_reporter
        for mention in named.finditer(clause.text.replace("ExecutionProvider", " ExecutionProvider"))
    }


def _code(clues: Clues) -> str:
    # Listings of what is installed are logs, and prove nothing. Nor does code that is commented out.
    kinds = ("python", "broken", "javascript", "foreign", "shell")
    code = "\n".join(block.text for block in clues.blocks if block.by_reporter and block.kind in kinds)
    return re.sub(r"^[ \t]*(#|//) .*", "", code, flags=re.M)


def _form(clues: Clues) -> str:
    answers = [f"{field.label}: {' '.join(field.value.split())}" for field in clues.fields]
    return "\n".join([*answers, *{f"{block.section}:" for block in clues.blocks}])
