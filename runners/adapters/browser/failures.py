"""Decides whose failure the page saw: the library's, or one of this host's adapter."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Callable

from runners.errors import Crashed, NotRun

if TYPE_CHECKING:
    from runners.adapters.browser.browser import Adapter

# As Dawn says it, and as onnxruntime's native provider does.
NEEDS_F16 = re.compile(r"f16'? (type used without|is not allowed)|requires f16|shader-f16|extension 'f16'")
# How Dawn and onnxruntime speak of each limit.
LIMITS = {
    "maxBufferSize": r"max buffer size",
    "maxStorageBufferBindingSize": r"maximum (storage )?(buffer )?binding size",
    "maxStorageBuffersPerShaderStage": r"number of storage buffers|too many storage buffers",
    "maxComputeWorkgroupsPerDimension": r"workgroups per dimension|dispatch size exceeds",
    "maxComputeWorkgroupStorageSize": r"use of workgroup storage",
    "maxComputeInvocationsPerWorkgroup": r"number of workgroup invocations|workgroup size .* exceeds",
}
# These grow with a GPU's memory, so meeting the adapter's own says nothing about the reporter's.
SIZES = ("maxBufferSize", "maxStorageBufferBindingSize")
# Rust has written this in two ways.
PANIC = re.compile(
    r"panicked at (?:'(?P<old>.+?)', (?P<after>\S+)|(?P<before>\S+):\n(?P<new>.+?))(?=\n\nStack:|\Z)", re.S
)
NUMBER = "The library throws only a number, the address of a C++ exception. Its text was read from there."
SILENT = "WebGPU reports this error only in the console. Nothing throws, and the invalid work is skipped."


def error_of(kind: str | None, message: str) -> Exception:
    """A Python exception under the JavaScript one's name."""
    if kind == "DeviceLost":
        return Crashed(message)
    error: type[Exception] = type(kind or "Error", (Exception,), {})
    return error(message.strip())


def explained(kind: str | None, message: str, log: str) -> tuple[str | None, str]:
    """A Rust panic ends in a bare trap. Its reason is in the console."""
    panic = PANIC.search(log)
    if panic:
        return "Panic", f"{panic['old'] or panic['new']} (panicked at {panic['after'] or panic['before']})"
    return kind, message or "it failed without a message"


def raise_if_any(report: dict[str, Any], adapter: Adapter | None, tell: Callable[..., None]) -> None:
    """Raise what the page's report of one step amounts to, if anything."""
    # A WebGPU error comes first, since whatever is thrown after one follows from it.
    failure = report["uncaptured"] or report["thrown"]
    if not failure:
        return
    kind, message = explained(failure["type"], failure["message"], report["log"])
    if kind == "GPUOutOfMemoryError" or (kind == "RangeError" and re.search("alloc|memory", message)):
        raise NotRun("the browser here ran out of memory")
    if message.startswith("no available backend found"):
        raise NotRun(f"the library could not start in this browser: {message}")
    if adapter and "shader-f16" not in adapter.features and NEEDS_F16.search(message):
        raise NotRun("the model computes in float16, and the WebGPU adapter here has no shader-f16")
    limit = next(
        (name for name, words in LIMITS.items() if re.search(f"{words}|{name}", message, re.I)), None
    )
    if adapter and limit in report["limits"]:
        tell(notes=[_limit_note(str(limit), report["limits"][limit], adapter)])
    if not report["thrown"]:
        tell(notes=[SILENT])
    if kind == "Number":
        tell(notes=[NUMBER])
        kind = "Error"  # as the same failure is called in the releases that give its text
    raise error_of(kind, message)


def _limit_note(limit: str, taken: int, adapter: Adapter) -> str:
    offered = adapter.limits[limit]
    if taken < offered:
        return (
            f"This depends on a device limit: the library runs with {limit} = {taken}, "
            f"though the adapter here offers {offered}."
        )
    if limit in SIZES:
        raise NotRun(f"it needs a larger buffer than the WebGPU adapter here allows ({offered >> 20} MiB)")
    return f"This depends on a device limit: {limit} is {offered} on the adapter here, and GPUs differ."
