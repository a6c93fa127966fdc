"""The Linux sandbox: new namespaces, read-only system files, and scratch space in memory."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

from runners.errors import SandboxUnavailable
from runners.sandbox import cgroup, seccomp
from runners.sandbox.enclosure import Enclosure, ResourceUse, Started, kill_pid, spawn

# Libraries and programs only: not /usr/local, /usr/src or the rest of /etc, where operators keep secrets.
SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")),
    *(f"/etc/{name}" for name in ("ld.so.cache", "alternatives", "fonts")),
    "/sys/devices/system/cpu",  # backends choose kernels and thread counts by it
)
MERGED = ("/bin", "/sbin", "/lib", "/lib32", "/lib64")
WRITABLE = ("/tmp", "/dev/shm")
SCRATCH = "/tmp/scratch"
# onnxruntime's StringNormalizer asks for en_US.UTF-8, which few servers have. It changes case as C does.
LOCALES, PLAIN_LOCALE = "/locales", "/usr/lib/locale/C.utf8"
# Threads count as a sixteenth of a process: a browser or a thread pool has dozens.
THREADS_PER_PROCESS = 16
ADVICE = (
    "It needs unprivileged user namespaces. On Ubuntu 24.04 or later, give /usr/bin/bwrap an AppArmor "
    "profile with `userns,`, as `infra/bootstrap sandbox` does; elsewhere check "
    "`sysctl user.max_user_namespaces`; in a container, see docs/fleet.md"
)


@functools.cache
def _program() -> tuple[str, str]:
    """Its path and its help, which tells what this release can do."""
    path = shutil.which("bwrap")
    if not path:
        raise SandboxUnavailable("the sandbox needs bubblewrap: install it (`apt-get install bubblewrap`)")
    return path, subprocess.run([path, "--help"], capture_output=True, text=True, check=False).stdout


def program() -> str:
    return _program()[0]


def _command(enclosure: Enclosure, info: int, rules: int | None) -> list[str]:
    bwrap, features = _program()
    words = [bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
    words += ["--cap-drop", "ALL", "--hostname", "sandbox", "--info-fd", str(info)]
    if "--disable-userns" in features:
        words.append("--disable-userns")
    if rules is not None:
        words += ["--seccomp", str(rules)]
    words += ["--proc", "/proc", "--dev", "/dev"]
    for path in WRITABLE:
        # Before 0.7 there is no --size, and the watchdog alone holds the limit.
        if "--size" in features:
            words += ["--size", str(enclosure.limits.disk)]
        words += ["--tmpfs", path]
    for link in map(Path, MERGED):
        if link.is_symlink():
            words += ["--symlink", str(link.readlink()), str(link)]
        else:
            words += ["--ro-bind-try", str(link), str(link)]
    for path in sorted({*SYSTEM, *enclosure.read}):
        if not any(Path(path).is_relative_to(top) and path != top for top in (*SYSTEM, *MERGED)):
            words += ["--ro-bind-try", path, path]
    if Path(PLAIN_LOCALE).is_dir():
        words += ["--symlink", PLAIN_LOCALE, f"{LOCALES}/en_US.UTF-8", "--setenv", "LOCPATH", LOCALES]
    for path in enclosure.write:
        words += ["--bind", path, path]
    for path in enclosure.devices:
        words += ["--dev-bind", path, path]
    words += ["--dir", SCRATCH, "--chdir", SCRATCH, "--remount-ro", "/dev", "--remount-ro", "/"]
    return [*words, "--", *enclosure.command]


def _proportional(process: Path, resident: int) -> int:
    """Memory with shared pages counted once across the forks. Slow, so only near the limit."""
    with contextlib.suppress(OSError, ValueError, IndexError):
        return int((process / "smaps_rollup").read_text().split("\nPss:")[1].split()[0]) << 10
    return resident


def _usage(first: int, memory_limit: int) -> ResourceUse:
    """Read the sandbox's own /proc and file systems, through its first process."""
    root = Path(f"/proc/{first}/root")
    if root.samefile("/"):  # It has not been entered yet.
        raise ProcessLookupError(first)
    resident, threads = {}, 0
    for process in (root / "proc").iterdir():
        if process.name.isdigit():
            with contextlib.suppress(OSError, IndexError):
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                threads += int(fields[17])
                resident[process] = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    memory = sum(resident.values())
    if memory > memory_limit:
        memory = sum(_proportional(*item) for item in resident.items())
    disks = [os.statvfs(f"{root}{path}") for path in WRITABLE]
    # Empty files fill no blocks, but each takes about a kilobyte of the kernel's memory.
    disk = sum((d.f_blocks - d.f_bfree) * d.f_frsize + (d.f_files - d.f_ffree) * 1024 for d in disks)
    return ResourceUse(memory, disk, max(len(resident), threads // THREADS_PER_PROCESS))


def _filter(passed: contextlib.ExitStack) -> int | None:
    """A descriptor from which bubblewrap reads the system-call filter, which is far smaller than a pipe."""
    if (rules := seccomp.program()) is None:
        return None
    read_end, write_end = os.pipe()
    passed.callback(os.close, read_end)
    with os.fdopen(write_end, "wb") as stream:
        stream.write(rules)
    return read_end


def start(enclosure: Enclosure, cleanup: contextlib.ExitStack) -> Started:
    limits, parent = enclosure.limits, cgroup.offered()
    # Scratch space is memory too.
    group = parent and cleanup.enter_context(cgroup.limited(parent, limits.memory + limits.disk))
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb") as info:
        with contextlib.ExitStack() as passed:
            passed.callback(os.close, write_end)
            rules = _filter(passed)
            command = [*(group.entering() if group else ()), *_command(enclosure, write_end, rules)]
            variables = {**enclosure.variables, "HOME": SCRATCH, "TMPDIR": "/tmp"}
            process = spawn(command, variables, keep=(write_end,) if rules is None else (write_end, rules))
        first = json.loads(info.read() or "{}").get("child-pid")

    def usage() -> ResourceUse:
        if group and group.ran_out():
            return ResourceUse(out_of_memory=True)
        return _usage(first, limits.memory)

    def kill() -> None:
        # The kernel ends a whole namespace with its first process, and bwrap waits for that.
        if process.poll() is None:
            kill_pid(first or process.pid)

    return Started(process, usage, kill, ADVICE)
