"""Runs the real workflow under `act`: `python -m tests.support.act FOLDER ACT`, with only loopback."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import yaml

from bot.action import caller
from tests.support import dilation
from tests.support.action import TOKEN, ActionsGitHub, written_on

ROOT = Path(__file__).parents[2]
# What stands in for each action: its inputs, and a script that finds them in capitals.
STAND_INS = {
    "checkout": ("path", 'cp -r "$SOURCE" "$PATH_"'),
    "setup-python": ("python-version", 'echo "$PYTHON_FOLDER" >> "$GITHUB_PATH"'),
    "upload-artifact": (
        "name path",
        'mkdir -p "$ARTIFACTS/$NAME_"; if [ -d "$PATH_" ]; then PATH_=$PATH_/.; fi; '
        'cp -r "$PATH_" "$ARTIFACTS/$NAME_"',
    ),
    "download-artifact": (
        "name pattern path",
        'mkdir -p "$PATH_"; for one in "$ARTIFACTS"/$NAME_$PATTERN_; do cp -r "$one/." "$PATH_"; done',
    ),
}


def stand_in(folder, name):
    inputs, script = STAND_INS[name]
    variables = {f"{one.upper().replace('-', '_')}_": f"${{{{ inputs.{one} }}}}" for one in inputs.split()}
    action = {
        "name": name,
        "inputs": {one: {"default": ""} for one in inputs.split()},
        "runs": {"using": "composite", "steps": [{"shell": "bash", "run": script, "env": variables}]},
    }
    (folder / name).mkdir()
    (folder / name / "action.yml").write_text(yaml.safe_dump(action))
    return folder / name


def main(folder, act):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "act reaches out, so it needs a namespace"
    workflows = folder / "caller/.github/workflows"
    workflows.mkdir(parents=True)
    answer = (ROOT / ".github/workflows/answer.yml").read_text()
    # act 0.2.87 knows neither key.
    (workflows / "answer.yml").write_text(re.sub(r"(?m)^ *(cache-mode|queue): .*\n", "", answer))
    (workflows / "whichop.yml").write_text(caller.text(".", "COMMIT").replace("@COMMIT", ""))
    command = [act, "issues", "-e", folder / "event.json", "-W", workflows / "whichop.yml"]
    command += ["-P", "ubuntu-24.04=-self-hosted", "--no-cache-server", "--container-daemon-socket", "-"]
    command += ["--action-cache-path", folder / "act", "--secret", f"GITHUB_TOKEN={TOKEN}"]
    for used, name in set(re.findall(r"uses: (actions/([\w-]+)@\w+)", answer)):
        command += ["--local-repository", f"{used}={stand_in(folder, name)}"]
    with ActionsGitHub(folder) as github:
        repository = github.repository().configure("bisect: false")
        issue = repository.open(dilation.report(3))
        (folder / "event.json").write_text(json.dumps(github.deliveries[-1].payload))
        command += [
            "--env",
            f"GITHUB_API_URL={github.url}",
            "--env",
            f"GITHUB_REPOSITORY={repository.full_name}",
        ]
        status = subprocess.run(command, cwd=folder / "caller").returncode
        (folder / "comments.json").write_text(json.dumps(written_on(issue)))
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
