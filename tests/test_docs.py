"""The manual agrees with the code: its settings, limits, commands, flags and links."""

import argparse
import importlib
import pkgutil
import re
from dataclasses import fields
from pathlib import Path

import pytest

from bot.cli import COMMANDS
from runners.settings import AppSettings, variable

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
DECLARED = {variable(one.name): one.default for one in fields(AppSettings)}

# For a row of the limits table, the constant behind each of its numbers. None: the number is derived, or is
# in code that patches libraries when it is imported.
LIMITS = {
    "A report's text": ("bot.cli.local.text:_MOST_BYTES", "bot.intake.reading:MOST_CHARACTERS", None),
    "Taken from one report": (
        "bot.fetch.gathering:MOST_LINKS",
        "bot.fetch.gathering:_MOST_HUB_MODELS",
        "bot.intake.scripts:_MOST_SCRIPTS",
        "bot.intake.tensors:MOST_TENSORS",
    ),
    "Run for one report": (
        "workers.prepare.attached:MOST_SUBJECTS",
        "workers.prepare.recipes:MOST_SCRIPTS",
        "workers.prepare.recipes:LARGEST_SCRIPT",
        "workers.scripts.search:MOST_CANDIDATES",
    ),
    "One download": (
        "bot.fetch.download:_MOST_REDIRECTS",
        "bot.fetch.download:_CONNECT_SECONDS",
        "bot.fetch.policy:Policy.silence",
        None,
    ),
    "A linked gist or Drive folder": ("bot.fetch.sites:_MOST_IN_FOLDER",),
    "A linked repository": (
        "bot.fetch.choice:_MOST_MODELS",
        "bot.fetch.choice:_MOST_BESIDE",
        "bot.fetch.choice:_MOST_BESIDE",
        "bot.fetch.choice:_MOST_SETTINGS",
        "bot.fetch.sites:_MOST_LISTING_BYTES",
    ),
    "Archives": (
        "workers.prepare.unpack:UnpackLimits.files",
        "workers.prepare.unpack:UnpackLimits.entries",
        "workers.prepare.unpack:UnpackLimits.depth",
        "workers.contracts.paths:_MOST_PARTS",
    ),
    "External data": (
        "bot.fetch.gathering:_MOST_EXTERNAL_FILES",
        "bot.fetch.gathering:_MOST_EXTERNAL_TENSORS",
    ),
    "Inputs": (
        "workers.prepare.attached:_MOST_DATA_FILES",
        "workers.prepare.arrays:_MOST_JSON",
        "workers.prepare.sandboxed:_SECONDS",
    ),
    "A tensor": ("workers.onnx.graph.files:NUMPY_MAX_RANK", "workers.onnx.graph.inputs:MAX_ELEMENTS"),
    "A model": (
        "workers.prepare.attached:_MOST_TEXT",
        None,
        None,
        "runners.guest.programs.recorder:MOST_CALLS",
    ),
    "Waiting for a model that may hang": (
        "workers.onnx.engine:Engine.patience",
        "workers.onnx.engine:SECONDS_PER_NODE",
    ),
    "Examining a converter's result": (None, None),
    "Rebuilding a model from an error": (
        "workers.prepare.proposers.rebuilt.search:MOST_DRAFTS",
        "workers.prepare.proposers.rebuilt.search:SECONDS",
    ),
    "Installing one environment": (
        "runners.environments.uv:INSTALL_SECONDS",
        "runners.environments.npm:SECONDS",
    ),
    "A rewrite": (
        "workers.onnx.rewriting.search:MOST_STEPS",
        "workers.onnx.rewriting.attempts:MOST_TRIALS",
        "workers.torch.workaround:MOST_CURES",
    ),
    "A repro script": ("workers.onnx.diagnosis.repro:MAX_BYTES",),
    "A sandbox": (
        "runners.host:Limits.processes",
        None,
        "runners.host:Limits.output",
        "runners.host:Limits.reply",
    ),
    "A comment": ("bot.render.comment:LIMIT", "bot.render.folds:LONGEST_SCRIPT"),
    "Replies to one person without triage rights": ("bot.github.commands:DAILY_REPLIES", None),
    "The reason given to `/whichop wrong`": ("bot.github.commands:LONGEST_WHY",),
    "`.github/whichop.yml`": ("bot.github.configuration:LARGEST",),
    "Downloads that `run` caches": ("bot.cli.local.flow:KEPT_DOWNLOADS",),
    "The service": (
        "bot.service.listener:LARGEST",
        "workers.contracts.messages:LONGEST_MESSAGE",
        "workers.contracts.messages:MOST_FILES",
    ),
}
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def rows(heading, start="| `"):
    """The cells of each table row under a heading of the reference page."""
    section = PAGES[ROOT / "docs/reference.md"].partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith(start)]


def numbers_in(text):
    text = text.replace(",", "").replace("2²⁸", str(2**28)).replace("An hour", "3600 s")
    found = re.findall(r"\b(\d+(?:\.\d+)?)\b ?([KMG]iB)?", text)
    return [float(number) * UNITS[unit] for number, unit in found]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def flags_of(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"bot.cli.{command}").add_arguments(parser)
    return flags_in(parser.format_usage())


def anchors(text):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_one_table_has_every_setting_once_with_its_default():
    listed = []
    for names, defaults, _ in rows("Settings"):
        names = re.findall(r"WHICHOP_\w+", names)
        listed += names
        if isinstance(DECLARED[names[0]], int | float):
            shown = [default.replace(",", "") for default in defaults.split(", ")]
            assert shown == [str(DECLARED[name]).lower() for name in names], names
    assert sorted(listed) == sorted(DECLARED)


def test_the_limits_are_those_of_the_code():
    _, *table = rows("Limits", start="| ")
    assert [what for what, _ in table] == list(LIMITS)
    for what, limit in table:
        for shown, name in zip(numbers_in(limit), LIMITS[what], strict=True):
            assert name is None or shown == pkgutil.resolve_name(name), (what, name)


def test_no_page_names_an_unknown_setting():
    named = set(re.findall(r"WHICHOP_[A-Z_]+", "\n".join(PAGES.values())))
    assert named - set(DECLARED) == {"WHICHOP_TEST_POOLS"}  # which only the tests read


def test_the_reference_lists_every_command_with_its_flags():
    listed = {}
    for usage, meaning in rows("Command line"):
        command = usage.strip("`").split()[0]
        if command.startswith("--"):  # the table of `run`'s options
            command, meaning = "run", ""
        listed.setdefault(command, set()).update(flags_in(f"{usage} {meaning}"))
    assert listed == {command: flags_of(command) for command in COMMANDS}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_real_flags_and_its_links_resolve(page):
    for command, rest in re.findall(rf"(?<!/)whichop ({'|'.join(COMMANDS)}) ([^`\n]*)", PAGES[page]):
        assert flags_in(rest) <= flags_of(command), (command, rest)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(PAGES[target]), (file, anchor)


def test_the_code_refers_only_to_pages_that_exist():
    sources = [
        path for part in ("bot", "workers", "runners", "benchmarks") for path in (ROOT / part).rglob("*.py")
    ]
    for source in (*sources, ROOT / "infra/compose.yml", *ROOT.glob(".github/workflows/*")):
        for page in re.findall(r"(?<![\w/])docs/[\w-]+\.md", source.read_text()):
            assert ROOT / page in PAGES, (source, page)
