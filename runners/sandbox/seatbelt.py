"""The macOS sandbox: a `sandbox-exec` profile that denies all that it does not list.

It has never run on a Mac. It was checked against Chromium's `common.sb`, `gpu.sb` and
`on_device_model_execution.sb`. The names of POSIX semaphores and shared memory are common to all jobs.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import uuid
from pathlib import Path

import psutil

from runners.errors import SandboxUnavailable
from runners.sandbox import plain
from runners.sandbox.enclosure import Enclosure, ResourceUse, Started, kill_pid

PROGRAM = "/usr/bin/sandbox-exec"
ADVICE = (
    "Run whichop outside any other sandbox; `log stream --predicate 'sender == \"Sandbox\"'` shows denials"
)
# confstr's names for the user's temporary and cache folders, which Apple's frameworks use over TMPDIR.
USER_FOLDERS = (65537, 65538)

# Libraries and programs only, with Rosetta's and Homebrew's: no /Users, /private/etc or /opt/homebrew/var.
SYSTEM = (
    *("/bin", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/share"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple"),
    *("/private/var/db/dyld", "/private/var/db/oah", "/private/var/db/timezone"),
    *("/opt/homebrew/Cellar", "/opt/homebrew/opt"),
)
# The default leaves out process-info. sysctls are named, since kern.procargs2 shows others' environments.
# Shared memory is named too: OpenMP's, which `import torch` aborts without, torch's own, and Python's.
BASE = """(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow ipc-posix-sem)
(allow ipc-posix-shm*
  (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_") (ipc-posix-name-prefix "/torch_")
  (ipc-posix-name-prefix "/psm_"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read-metadata (literal "/etc") (literal "/tmp") (literal "/var"))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.hv_vmm_present")
  (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version")
  (sysctl-name "kern.secure_kernel") (sysctl-name "sysctl.proc_cputype")
  (sysctl-name "sysctl.proc_translated"))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.oahd")
  (global-name "com.apple.system.opendirectoryd.libinfo"))
"""
# Only for backends that ask for a device. The compilers are services, which are lent the files they read.
ACCELERATORS = """(allow mach-lookup
  (xpc-service-name "com.apple.MTLCompilerService") (global-name "com.apple.MTLCompilerService")
  (global-name "com.apple.appleneuralengine") (global-name "com.apple.gpumemd.source"))
(allow iokit-get-properties)
(allow iokit-open
  (iokit-connection "IOAccelerator") (iokit-user-client-class "AGXDeviceUserClient")
  (iokit-user-client-class "IOSurfaceRootUserClient") (iokit-user-client-class "IOSurfaceSendRight")
  (iokit-user-client-class "IOAccelerationUserClient") (iokit-user-client-class "H11ANEInDirectPathClient"))
(allow file-read* (subpath "/Library/GPUBundles"))
(allow file-issue-extension (require-all (extension-class "com.apple.app-sandbox.read") (require-any {all})))
(allow file-issue-extension
  (require-all (extension-class "com.apple.app-sandbox.read-write") (require-any {writable})))
"""


def _whole_framework(path: Path) -> Path:
    """A framework build of Python keeps its library and its real program beside `bin` and `lib`."""
    return next((folder for folder in path.parents if folder.name == "Python.framework"), path)


def command(enclosure: Enclosure, writable: list[Path]) -> list[str]:
    """The words before the command. Paths are parameters, so no file's name can change the profile."""
    parameters: list[str] = []

    def filters(kind: str, paths: set[Path]) -> str:
        first = len(parameters)
        parameters.extend(map(str, sorted(paths)))
        return " ".join(f'({kind} (param "P{at}"))' for at in range(first, len(parameters)))

    given = {Path(path) for path in (*SYSTEM, *enclosure.read)}
    # The kernel matches real paths, and must be able to follow the links that lead to them.
    visible = {_whole_framework(path.resolve()) for path in given}
    leading = {folder for path in (*given, *visible, *writable) for folder in (path, *path.parents)}
    read, write = filters("subpath", visible), filters("subpath", set(writable))
    profile = BASE + f"(allow file-read-metadata {filters('literal', leading)})\n"
    profile += f"(allow file-read* file-map-executable {read} {write})\n(allow file-write* {write})\n"
    if enclosure.devices:
        profile += ACCELERATORS.format(all=f"{read} {write}", writable=write)
    defined = [word for at, path in enumerate(parameters) for word in ("-D", f"P{at}={path}")]
    return [PROGRAM, "-p", profile, *defined]


def _session(leader: int) -> list[int]:
    """Its members, with those whose parents died before they were seen."""
    members = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if pid and os.getsid(pid) == leader:
                members.append(pid)
    return members


def start(enclosure: Enclosure, cleanup: contextlib.ExitStack) -> Started:
    if not os.access(PROGRAM, os.X_OK):
        raise SandboxUnavailable(f"the sandbox needs {PROGRAM}, which this macOS lacks")
    # With this suffix and home, Core ML's compiled models and caches are the job's own, and go with it.
    suffix = f"whichop-{uuid.uuid4().hex[:12]}"
    private = [Path(os.confstr(name) or "/tmp").resolve() / suffix for name in USER_FOLDERS]
    for folder in private:
        folder.mkdir(mode=0o700, exist_ok=True)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)

    def wrap(scratch: Path) -> list[str]:
        variables = [f"CFFIXED_USER_HOME={scratch}", f"DIRHELPER_USER_DIR_SUFFIX={suffix}"]
        return [
            *command(enclosure, [scratch, *private, *(Path(one).resolve() for one in enclosure.write)]),
            "/usr/bin/env",
            *variables,
        ]

    started = plain.start(enclosure, cleanup, wrap)

    def usage() -> ResourceUse:
        used, cached = started.usage(), sum(map(plain.disk_used, private))
        return ResourceUse(
            used.memory, used.disk + cached, max(used.processes, len(_session(started.process.pid)))
        )

    def kill() -> None:
        started.kill()
        for pid in _session(started.process.pid):
            kill_pid(pid)

    return dataclasses.replace(started, usage=usage, kill=kill, advice=ADVICE)
