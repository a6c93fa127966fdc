"""The manual agrees with the code: its settings, commands, flags and links."""

import argparse
import importlib
import re
from dataclasses import fields
from pathlib import Path

import pytest

from bot.cli import COMMANDS
from runners.settings import AppSettings, variable

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
DECLARED = {variable(one.name): one.default for one in fields(AppSettings)}


def rows(heading):
    """The cells of each table row under a heading of the reference page."""
    section = PAGES[ROOT / "docs/reference.md"].partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| `")]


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
