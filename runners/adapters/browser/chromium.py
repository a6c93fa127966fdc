"""What the browser backends need beside their npm package."""

from __future__ import annotations

import dataclasses
import sys

from runners.devices import vulkan
from runners.devices.chromium import SETTING, find
from runners.errors import NotRun
from runners.spec import Access, Requirements

# Tells the guest that a GPU was passed in.
HAS_GPU = "WHICHOP_CHROMIUM_GPU"


def requirements(package: str, version: str) -> Requirements:
    # Playwright's own browsers are never downloaded: it drives the host's.
    return Requirements(("playwright>=1.49,<2", "onnx>=1.18"), npm=(f"{package}@{version}",))


def access() -> Access:
    if sys.platform != "linux":
        raise NotRun("it needs Linux")
    binary, gpu = find(), vulkan.hardware() or Access()
    variables = {**gpu.variables, SETTING: str(binary), HAS_GPU: "1" if gpu.devices else ""}
    return dataclasses.replace(gpu, read=(*gpu.read, str(binary.parent)), variables=variables)
