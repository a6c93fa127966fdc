"""Join a report's pieces of Python into the scripts that its author ran."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement

from bot.intake import python
from bot.intake.blocks import Block
from bot.intake.layout import NOTICE
from bot.intake.names import USUAL_IMPORTS, Names, names_of
from bot.intake.wording import corrected_posts
from runners.guest.capture import USUAL_VALUES
from workers.contracts.deviation import Deviation
from workers.contracts.subject import UNNAMED_SCRIPT, Script
from workers.contracts.text import quoted, quoted_list

# Code that is introduced like this is not the repro.
_ASIDE = re.compile(
    r"work[- ]?around|\b(suggested|proposed|possible|potential|the|my) (fix|patch)\b"
    r"|\bfix(ed|es)? (it|this|by)\b|root cause"
    r"|\b(if|when|once) (I|you|we) (change|replace|remove|comment|disable|use|add)\b"
    r"|\bworks? (fine|if|when|with)\b[^.]*$"
    r"|\b(avoids|hides|cures|solves) (it|this|the)\b|\b(goes away|disappears)\b[^.]*$"
    r"|\binstead\b[^.]*$|\b(can|could) you try\b|解决方法|临时方案",
    re.I,
)
_FILE = re.compile(r"(?<![\w.-])([A-Za-z_][\w-]{0,60}\.py)\b")
_RUN = re.compile(
    r"\bpython[\d.]* +(?:-[uWX]\S* +)*(?:\S{0,200}/)?([\w-]{1,60}\.py)\b((?:(?!\d>)[^\n|>&;#`]){0,500})"
)
# A notebook's shell command, once commented out. `pip` lines are not lost: they become `packages`.
_SKIPPED_COMMAND = re.compile(r"^\s*(pass  )?# (!(?!pip)[a-z]|wget |curl )", re.M)
_PIP = re.compile(r"\bpip3? install +([^\n|&;#`]{1,1000})")
_PIP_OPTIONS_WITH_VALUES = {
    "-i",
    "-f",
    "-r",
    "-c",
    "-e",
    "-t",
    "--index-url",
    "--extra-index-url",
    "--find-links",
}
# Calls that only describe the installation.
_VERSION_CALLS = {
    "print",
    "get_available_providers",
    "get_device",
    "get_build_info",
    "is_available",
    "version",
}
_MAKES = re.compile(r"(make_(model|graph|node)|parse_model|\.fit|def forward|\bnn\.[A-Z]\w+)\(|ir_module")
# A thread with more than this is a discussion, and each script costs a sandbox.
_MOST_SCRIPTS = 8


@dataclass
class _Draft:
    post: int
    name: str | None
    sources: list[str] = field(default_factory=list)
    bound: set[str] = field(default_factory=set)
    free: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    acts: bool = False

    def add(self, source: str, tree: ast.Module, names: Names) -> None:
        self.sources.append(source)
        self.bound |= names.bound
        self.free = (self.free | names.free) - self.bound
        self.modules |= names.modules
        self.acts = self.acts or _acts(tree)

    @property
    def source(self) -> str:
        pieces = "\n".join(self.sources)
        future = re.compile(r"^from __future__ import .*\n", re.M)
        missing = sorted(USUAL_IMPORTS[name] + "\n" for name in self.free if name in USUAL_IMPORTS)
        if not missing and len(self.sources) == 1:
            return pieces
        return "".join(dict.fromkeys(future.findall(pieces) + missing)) + future.sub("", pieces)

    @property
    def unknown(self) -> list[str]:
        return sorted(self.free.difference(USUAL_IMPORTS))

    @property
    def unbound(self) -> tuple[str, ...]:
        """Packages export what is called, what holds what is called, classes and constants."""
        called = {*re.findall(r"(?<![\w.])(\w+)(?:\.\w+)?\(", self.source)} - {"self"}
        return tuple(name for name in self.unknown if name in called or re.match(r"[A-Z]\w{3}", name))

    @property
    def makes_a_model(self) -> bool:
        """In a statement that needs none of the variables that the reporter left out."""
        lost = set(self.unknown).difference(self.unbound, USUAL_VALUES)
        tree, lines = python.parse(self.source), self.source.split("\n")
        for statement in tree.body if tree else ():
            names = names_of(ast.Module([statement], []))
            if names.free & lost:
                lost |= names.bound
            elif _is_a_maker(statement, lines):
                return True
        return False

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        texts = []
        if any(source.startswith(NOTICE) for source in self.sources):
            texts.append("The script's line breaks or indentation were damaged, and were restored.")
        if added := sorted(self.free & USUAL_IMPORTS.keys()):
            texts.append(f"Imports were added to the script for {', '.join(map(quoted, added))}.")
        if any(map(_SKIPPED_COMMAND.search, self.sources)):
            texts.append("The script's shell commands were left out.")
        return tuple(Deviation("repaired", text) for text in texts)


def scripts_of(blocks: Sequence[Block], cuts: Sequence[Deviation]) -> tuple[Script, ...]:
    """`cuts` say what other limits left out of the report, and go on each script."""
    drafts = _drafts(blocks)
    imported = {module for draft in drafts for module in draft.modules}
    whole = [d for d in drafts if d.modules and (d.acts or (d.name or "").removesuffix(".py") in imported)]
    # Without any import, only a fragment that needs nothing but the usual ones can run.
    drafts = whole or [d for d in drafts if d.acts and d.free and d.free <= USUAL_IMPORTS.keys()]
    corrections = corrected_posts(blocks)
    latest = max((draft.post for draft in drafts if draft.post in corrections), default=0)
    commands = {run[1]: _words(run[2]) for block in blocks for run in _RUN.finditer(_joined(block.text))}
    by_source = {draft.source: draft for draft in drafts if draft.post >= latest}
    if len(by_source) > _MOST_SCRIPTS:
        cuts = (
            *cuts,
            Deviation("stopped", f"Only the first {_MOST_SCRIPTS} of the report's scripts were read."),
        )
    scripts: dict[str, Script] = {}
    for source, draft in list(by_source.items())[:_MOST_SCRIPTS]:
        # One script and one command belong together, whatever the file is called.
        only = next(iter(commands)) if len(commands) == len(by_source) == 1 else UNNAMED_SCRIPT
        name = draft.name or only
        unique = name if name not in scripts else f"{name.removesuffix('.py')}_{len(scripts) + 1}.py"
        scripts[unique] = Script(
            source=source,
            name=unique,
            arguments=commands.get(name, ()),
            deviations=(*draft.deviations, *cuts),
            unbound=draft.unbound,
        )
    return tuple(scripts.values())


def fragment_of(blocks: Sequence[Block]) -> Script | None:
    """Python that makes or defines a model, but is no script that runs by itself."""
    for draft in _drafts([block for block in blocks if block.by_reporter]):
        if draft.makes_a_model:
            return Script(source=draft.source, deviations=draft.deviations, unbound=draft.unbound)
    return None


def unusable(blocks: Sequence[Block]) -> str | None:
    """Why a pasted script cannot be run."""
    for block in blocks:
        if block.kind == "broken":
            if not re.search(r"^[ \t]+\S", block.text.strip(), re.M) and re.search(r":\s", block.text):
                return "the script has lost its line breaks or indentation, and needs pasting in a code fence"
            line = python.first_bad_line(block.text)
            return "the script, as pasted, is not valid Python" + (f" at {quoted(line)}" if line else "")
    return None


def lacking(blocks: Sequence[Block]) -> str | None:
    """What keeps Python that is valid from being a script."""
    for draft in _drafts([block for block in blocks if block.by_reporter]):
        if draft.unknown:
            return f"the report has no model, and whichop found no definition of {quoted_list(draft.unknown)}"
        if "def forward(" in draft.source:
            return "the report's code defines a module, but not its inputs or the lines that export it"
    return None


def packages_of(blocks: Sequence[Block]) -> tuple[str, ...]:
    """The requirements on the reporter's `pip install` lines. Addresses, paths and options are left out."""
    found: dict[str, str] = {}
    for block in blocks:
        for command in _PIP.finditer(_joined(block.text)) if block.by_reporter else ():
            in_sentence = (
                block.kind == "prose" and block.text[command.start() - 1 : command.start()] not in "`\n!"
            )
            for requirement in _requirements(_words(command[1])[: 1 if in_sentence else None]):
                found[requirement.name.lower()] = str(requirement)
    return tuple(found.values())


def _requirements(words: Sequence[str]) -> Iterator[Requirement]:
    for before, word in zip(("", *words), words, strict=False):
        if before in _PIP_OPTIONS_WITH_VALUES or word.endswith((".whl", ".txt", ".gz", ".zip")):
            continue
        try:
            requirement = Requirement(word.rstrip(".,)"))
        except InvalidRequirement:
            continue
        if not requirement.url:
            yield requirement


def _drafts(blocks: Sequence[Block]) -> list[_Draft]:
    drafts: list[_Draft] = []
    for block in blocks:
        tree = python.parse(block.text) if block.kind == "python" else None
        if not tree:
            continue
        names, name = names_of(tree), _name(block)
        last = drafts[-1] if drafts else None
        aside = _ASIDE.search(block.section) or _ASIDE.search(block.lead[-160:])
        if aside and (block.post or (last and last.modules and last.acts) or not names.modules):
            continue
        if last and _continues(last, block, names, name):
            last.add(block.text, tree, names)
        elif names.modules or not (last and last.modules):
            drafts.append(_Draft(block.post, name))
            drafts[-1].add(block.text, tree, names)
    return drafts


def _continues(draft: _Draft, block: Block, names: Names, name: str | None) -> bool:
    if (
        draft.post != block.post
        or block.text in draft.sources[-1:]
        or (name and draft.name and name != draft.name)
    ):
        return False
    if not names.modules:
        # An excerpt of the script, quoted again, is not its next part.
        return names.unknown <= draft.bound and block.text.strip() not in draft.sources[0]
    if draft.free.difference(USUAL_IMPORTS) and not draft.modules:
        return bool(names.unknown & draft.bound) and draft.free <= names.bound | USUAL_IMPORTS.keys()
    helper = (draft.name or "").removesuffix(".py") in names.modules
    return bool(names.free & draft.bound) or (bool(draft.modules) and not draft.acts and not helper)


def _is_a_maker(statement: ast.stmt, lines: Sequence[str]) -> bool:
    """A method that is quoted without its class makes nothing."""
    if isinstance(statement, ast.FunctionDef) and statement.name in ("__init__", "forward"):
        return False
    start = min(one.lineno for one in (statement, *getattr(statement, "decorator_list", ())))
    return bool(_MAKES.search("\n".join(lines[start - 1 : statement.end_lineno])))


def _acts(tree: ast.Module) -> bool:
    """Whether running it, with Python or with pytest, does more than define things or print versions."""
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            if statement.decorator_list or statement.name.lower().startswith("test"):
                return True
        elif any(
            isinstance(node, ast.Call)
            and getattr(node.func, "attr", getattr(node.func, "id", "")) not in _VERSION_CALLS
            for node in ast.walk(statement)
        ):
            return True
    return False


def _name(block: Block) -> str | None:
    first = block.text.partition("\n")[0]
    named = _FILE.search(first) if first.startswith("#") and len(first) < 80 else None
    # Only a short lead names the file: a long one may mention any.
    lead = block.lead.rpartition("\n")[2].rpartition(". ")[2]
    named = named or (_FILE.search(lead) if len(lead) < 100 and "/" not in lead else None)
    return block.name or (named[1] if named else None)


def _joined(text: str) -> str:
    return text.replace("\\\n", " ")


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:
        return tuple(command.split())
