"""A step's child process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from runners.errors import SandboxUnavailable
from runners.host import Host, Limits, this_host
from runners.sandbox import bubblewrap
from runners.variables import for_runners, for_steps
from workers.contracts.subject import Materials
from workers.steps import child, entry

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about bubblewrap")


def test_a_child_whose_worker_is_gone_leaves_without_a_traceback(tmp_path):
    request = entry.Request(str(tmp_path), str(tmp_path), True, Limits(), materials=Materials())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", entry.__name__], **pipes) as process:
        process.stdout.close()
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_step_that_breaks_is_marked_as_our_own_fault(tmp_path, monkeypatch):
    broken = "import workers.prepare.prepare as p, workers.steps.entry as e; p.prepare = None; e.main()"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    monkeypatch.setattr(child, "_start", lambda *_: subprocess.Popen([sys.executable, "-c", broken], **pipes))
    prepared = child.prepare(Materials(), tmp_path, this_host())
    assert prepared.own_fault and "TypeError" in prepared.not_run


def test_variables_pass_by_one_list():
    needed = {
        "PATH": "/bin",
        "https_proxy": "p",
        "npm_config_registry": "r",
        "WHICHOP_GPU": "1",
        "MINE_1": "m",
    }
    fleet = {"WHICHOP_BROKER_URL": "redis://:word@host", "AWS_SECRET_ACCESS_KEY": "key"}
    rest = dict.fromkeys(["WHICHOP_WEBHOOK_SECRET", "GH_TOKEN", "PGPASSWORD", "NEVER_HEARD_OF"], "secret")
    given = needed | fleet | rest | {"WHICHOP_PASS_VARIABLES": "MINE_*"}
    assert given.keys() - for_runners(given).keys() == rest.keys()
    assert given.keys() - for_steps(for_runners(given)).keys() == rest.keys() | fleet.keys()


TRY_FILES = """
import json, sys

def works(path, mode):
    try:
        with open(path, mode) as file:
            return bool(file.read(1) if mode == "rb" else file.write(b"x"))
    except OSError:
        return False

print(json.dumps({mode: [path for path in sys.argv[1:] if works(path, mode)] for mode in ("rb", "r+b")}))
"""


@linux_only
@pytest.mark.parametrize("cache", ["cache", "the data/cache", "the data"])
def test_a_step_reads_nothing_of_the_apps_and_writes_only_its_job_and_the_cache(tmp_path, monkeypatch, cache):
    data = tmp_path / "the data"
    job, host = data / "runners/work/job", Host(tmp_path / cache)
    writable, others = [str(job / "model"), str(host.cache / "wheel")], [str(tmp_path / "pip.conf")]
    secrets = [data / "settings.env", data / "whichop.sqlite", tmp_path / "app.pem", tmp_path / "other.db"]
    secrets += [data / "files/another-job"] if host.cache != data else []
    for path in map(Path, (*writable, *others, *secrets)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content")
    monkeypatch.setenv("WHICHOP_DATA_DIR", str(data))
    monkeypatch.setenv("WHICHOP_GITHUB_PRIVATE_KEY_FILE", str(tmp_path / "app.pem"))
    monkeypatch.setenv("WHICHOP_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    ours = [f"/proc/{os.getpid()}/environ", f"/proc/{os.getpid()}/root{tmp_path}/app.pem"]
    command = [
        *child._enclosing(job, host),
        sys.executable,
        "-c",
        TRY_FILES,
        *writable,
        *others,
        *secrets,
        *ours,
    ]
    done = subprocess.run(command, capture_output=True, check=True)
    assert json.loads(done.stdout) == {"rb": writable + others, "r+b": writable}


@linux_only
def test_a_step_whose_sandbox_does_not_start_is_not_taken_for_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "program", lambda: "false")
    with pytest.raises(SandboxUnavailable, match="user namespaces"):
        child.prepare(Materials(), tmp_path, this_host())
