"""What infra/bootstrap installs on Debian and on Ubuntu, with the system's commands only written down."""

import shutil
import subprocess
from pathlib import Path

import pytest

INFRA = Path(__file__).parents[2] / "infra"
REAL = ("dirname", "readlink", "grep", "mktemp", "rm", "find", "touch")
PRESENT = dict.fromkeys(("uv", "redis-server", "npm", "openssl", "apt-get", "curl"), "")
DEBIAN = {"bwrap": "", "sysctl": "exit 1", "apt-cache": "echo Package: chromium"}
UBUNTU = {"bwrap": "exit 1", "sysctl": "echo 1", "apt-cache": "", "snap": ""}


def bootstrap(folder, goal, commands):
    """What it says, and what it runs as root."""
    shutil.copytree(INFRA, folder / "infra", ignore=shutil.ignore_patterns(".env", "secrets"))
    own = {"uname": "echo Linux", "id": "echo 1000", "dpkg": "echo amd64", "sudo": 'echo "$@" >>as-root'}
    programs = {folder / "bin" / name: text for name, text in {**PRESENT, **own, **commands}.items()}
    for path, text in {**programs, folder / ".venv/bin/python": "", folder / "as-root": ""}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
    for name in REAL:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    if "snap" in commands:
        (folder / "bin/chromium").symlink_to("snap")
    command = [folder / "infra/bootstrap", goal]
    done = subprocess.run(command, env={"PATH": str(folder / "bin")}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr, (folder / "as-root").read_text()


@pytest.mark.skipif(Path("/etc/apparmor.d/whichop-bwrap").exists(), reason="this host has the profile")
@pytest.mark.parametrize(
    ("commands", "needed"), [(UBUNTU, True), ({**UBUNTU, "bwrap": ""}, False), (DEBIAN, False)]
)
def test_a_profile_is_installed_only_where_apparmor_stops_bubblewrap(tmp_path, commands, needed):
    said, as_root = bootstrap(tmp_path, "run", commands)
    assert ("apparmor_parser --replace /etc/apparmor.d/whichop-bwrap" in as_root) == needed
    assert ("installing /etc/apparmor.d/whichop-bwrap" in said) == needed


@pytest.mark.parametrize(
    ("commands", "installed"),
    [(UBUNTU, ["chrome.deb"]), (DEBIAN, ["chromium"]), ({**UBUNTU, "google-chrome": ""}, [])],
)
def test_the_tests_get_a_browser_that_is_no_snap(tmp_path, commands, installed):
    _, as_root = bootstrap(tmp_path, "test", commands)
    assert [Path(word).name for word in as_root.split() if "chrom" in word] == installed
