"""The Action's jobs on a small onnxruntime report, from empty caches: `python -m benchmarks.action`.

It times the three jobs with whichop's installation and the search of releases, and fails over 90 s. On
GitHub, the time to start three runners comes on top.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import dilation
from tests.support.action import TOKEN, ActionsGitHub, written_on

ROOT = Path(__file__).parents[1]
GOAL_SECONDS = 90


def clocks() -> tuple[float, float]:
    """Wall time, and the CPU time of the children that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic(), used.ru_utime + used.ru_stime


def since(began: tuple[float, float]) -> str:
    wall, cpu = (now - then for now, then in zip(clocks(), began, strict=True))
    return f"{wall:.1f} s ({cpu:.1f} s of CPU)"


def job(folder: Path, step: str, variables: dict[str, str]) -> None:
    """As on a new runner: nothing is installed or cached."""
    own = folder / step
    own.mkdir()
    variables = variables | {"RUNNER_TEMP": str(own), "GITHUB_PATH": os.devnull, "GITHUB_OUTPUT": os.devnull}
    variables |= {
        "PIP_NO_CACHE_DIR": "1",
        "UV_CACHE_DIR": str(own / "uv"),
        "WHICHOP_CACHE_DIR": str(own / "cache"),
    }
    if step != "run":
        variables["GITHUB_TOKEN"] = TOKEN
    began = clocks()
    subprocess.run([ROOT / "infra/action/install"], env=variables, check=True)
    installing, began = since(began), clocks()
    command = [own / "whichop-venv/bin/whichop", "action", step, "--dir", folder / "shared"]
    subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
    print(f"{step}: {installing} to install whichop, {since(began)} to work", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-bisect", action="store_true", help="leave out the search of releases")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ActionsGitHub(Path(name)) as github:
        folder, repository = Path(name), github.repository().configure(f"bisect: {not options.no_bisect}")
        issue = repository.open(dilation.report(8))
        (folder / "event.json").write_text(json.dumps(github.deliveries[-1].payload))
        variables = os.environ | {
            "GITHUB_EVENT_NAME": "issues",
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_REPOSITORY": repository.full_name,
            "GITHUB_API_URL": github.url,
            "GITHUB_RUN_ID": "1",
        }
        began = clocks()
        for step in ("plan", "run", "post"):
            job(folder, step, variables)
        print(f"in all: {since(began)}")
        seconds = clocks()[0] - began[0]
        if [dilation.answers(body.partition("\n")[2], 8) for body in written_on(issue)] != [True]:
            raise SystemExit(f"a wrong answer: {written_on(issue)}")
    return 0 if seconds < GOAL_SECONDS else 1


if __name__ == "__main__":
    raise SystemExit(main())
