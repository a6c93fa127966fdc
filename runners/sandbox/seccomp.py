"""The system calls that no backend needs, and that most escapes through the kernel have begun with."""

from __future__ import annotations

import errno
import platform
import socket
import struct

# By machine: its column in the tables, and the kernel's name for its calling convention.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
REFUSED = {
    "acct": (163, 89),
    "add_key": (248, 217),
    "bpf": (321, 280),
    "chroot": (161, 51),
    "delete_module": (176, 106),
    "fanotify_init": (300, 262),
    "finit_module": (313, 273),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fsopen": (430, 430),
    "fspick": (433, 433),
    "init_module": (175, 105),
    "io_uring_setup": (425, 425),
    "kexec_file_load": (320, 294),
    "kexec_load": (246, 104),
    "keyctl": (250, 219),
    "mount": (165, 40),
    "mount_setattr": (442, 442),
    "move_mount": (429, 429),
    "open_by_handle_at": (304, 265),
    "open_tree": (428, 428),
    "perf_event_open": (298, 241),
    "pidfd_getfd": (438, 438),
    "pivot_root": (155, 41),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "quotactl": (179, 60),
    "reboot": (169, 142),
    "request_key": (249, 218),
    "setns": (308, 268),
    "swapoff": (168, 225),
    "swapon": (167, 224),
    "syslog": (103, 116),
    "umount2": (166, 39),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
CLONE, CLONE3, SOCKET = (56, 220), 435, (41, 198)
CLONE_NEWUSER = 0x10000000
X32 = 0x40000000  # marks the calls of x86-64's second convention
# A network namespace does not hold every other family: vsock reaches a virtual machine's host.
AF_NETLINK = 16  # which Python names only on Linux
FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, AF_NETLINK)

# Classic BPF, over the kernel's `seccomp_data`.
LOAD, EQUALS, AT_LEAST, HAS_BITS, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER, CONVENTION, FIRST_ARGUMENT = 0, 4, 16
ALLOW, FAIL = 0x7FFF0000, 0x00050000


def _step(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> list[bytes]:
    return [struct.pack("<HBBI", code, skip_if_so, skip_if_not, value)]


def _when(test: int, value: int, then: list[bytes]) -> list[bytes]:
    return _step(test, value, skip_if_not=len(then)) + then


def program() -> bytes | None:
    """The filter, as bubblewrap takes it. None on a processor that no backend has wheels for."""
    if platform.machine() not in MACHINES:
        return None
    column, convention = MACHINES[platform.machine()]
    allow, refuse = _step(RETURN, ALLOW), _step(RETURN, FAIL | errno.EPERM)
    absent, argument = _step(RETURN, FAIL | errno.ENOSYS), _step(LOAD, FIRST_ARGUMENT)
    steps = _step(LOAD, CONVENTION) + _step(EQUALS, convention, skip_if_so=1) + absent
    steps += _step(LOAD, NUMBER) + _when(AT_LEAST, X32, absent)
    # Its flags are behind a pointer, which a filter cannot follow. The C library then uses `clone`.
    steps += _when(EQUALS, CLONE3, absent)
    steps += _when(EQUALS, CLONE[column], argument + _when(HAS_BITS, CLONE_NEWUSER, refuse) + allow)
    usual = [step for family in FAMILIES for step in _when(EQUALS, family, allow)]
    steps += _when(EQUALS, SOCKET[column], argument + usual + refuse)
    steps += [step for numbers in REFUSED.values() for step in _when(EQUALS, numbers[column], refuse)]
    return b"".join(steps + allow)
