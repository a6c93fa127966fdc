"""The workflow that a repository commits, which calls whichop's."""

from __future__ import annotations

import json
import re
import subprocess
from importlib.metadata import distribution
from urllib.parse import unquote, urlsplit

PATH = ".github/workflows/whichop.yml"
SOURCE = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)@(?P<commit>\w[\w./-]*)", re.ASCII)
UNKNOWN_REPOSITORY, UNKNOWN_COMMIT = "OWNER/whichop", "COMMIT"

_TEXT = """\
name: whichop
on:
  issues:
    types: [opened, reopened, edited, labeled]
  issue_comment:
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:
permissions: {{}}
jobs:
  whichop:
    uses: {repository}/.github/workflows/answer.yml@{commit}
    permissions:
      actions: read
      contents: read
      issues: write
"""


def text(repository: str, commit: str, shadow: bool = False) -> str:
    inputs = "    with:\n      shadow: true\n" if shadow else ""
    return _TEXT.format(repository=repository, commit=commit) + inputs


def _git(folder: str, *words: str) -> str:
    try:
        return subprocess.run(["git", "-C", folder, *words], capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def own_source() -> tuple[str, str]:
    """The repository and commit that this whichop was installed from, as far as they are known."""
    origin = json.loads(distribution("whichop").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        folder = unquote(urlsplit(url).path)
        url, commit = _git(folder, "remote", "get-url", "origin"), commit or _git(folder, "rev-parse", "HEAD")
    found = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", url)
    return found[1] if found else UNKNOWN_REPOSITORY, commit or UNKNOWN_COMMIT
