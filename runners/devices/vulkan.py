"""A Vulkan device for native WebGPU: the assigned GPU, or else a software one."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
import struct
import sys
from pathlib import Path

from runners import devices
from runners.devices import chromium, nvidia
from runners.errors import NotRun
from runners.spec import Access

RENDER_NODES = Path("/dev/dri")
DRIVERS = Path("/usr/share/vulkan/icd.d")
# Where Vulkan looks for drivers, and drivers for their devices.
GPU_FILES = ("/etc/vulkan", "/etc/glvnd", "/sys/dev/char", "/sys/devices", "/sys/bus/pci", "/sys/class/drm")
# VkPhysicalDeviceType, in the order that WebGPU prefers: discrete, integrated, virtual, other, software.
PREFERENCE = (2, 1, 3, 0, 4)
NVIDIA = 0x10DE


def hardware() -> Access | None:
    """The assigned GPU, if there is one."""
    number = devices.assigned()
    if number is None:
        return None
    if nvidia.gpus():
        lent = nvidia.access()
        modeset = tuple(str(node) for node in nvidia.DEV.glob("nvidia-modeset"))
        return dataclasses.replace(lent, read=lent.read + GPU_FILES, devices=lent.devices + modeset)
    nodes = sorted(node for node in RENDER_NODES.glob("renderD*") if os.access(node, os.R_OK | os.W_OK))
    if number and number >= len(nodes):
        raise NotRun(f"{devices.SETTING} is {number}, but this user can open only {len(nodes)} GPUs")
    return Access(GPU_FILES, (str(nodes[number]),), {}, devices.lock(number)) if nodes else None


def _software(lavapipe: bool) -> Access:
    drivers = sorted(DRIVERS.glob("lvp_icd*.json")) if lavapipe else []
    with contextlib.suppress(NotRun):
        drivers += chromium.find().parent.glob("vk_swiftshader_icd.json")
    if not drivers:
        package = "mesa-vulkan-drivers" if lavapipe else "chromium libvulkan1"
        raise NotRun(f"there is no GPU and no software Vulkan driver: `apt-get install {package}`")
    variables = {"VK_ICD_FILENAMES": str(drivers[0]), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
    return Access(read=(str(drivers[0].parent),), variables=variables)


def access(lavapipe: bool) -> Access:
    """`lavapipe`: Mesa's software driver will do. Otherwise it is SwiftShader, which comes with Chromium."""
    if sys.platform != "linux":
        raise NotRun("it needs Linux")
    lent = hardware() or _software(lavapipe)
    # Mesa's layer for choosing a device looks for a display.
    return dataclasses.replace(lent, variables={**lent.variables, "NODEVICE_SELECT": "1"})


def _properties() -> list[bytes]:
    """The VkPhysicalDeviceProperties of each device."""
    try:
        loader = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        raise NotRun("Vulkan's loader is missing: `apt-get install libvulkan1`") from None
    instance, count, handles = ctypes.c_void_p(), ctypes.c_uint32(16), (ctypes.c_void_p * 16)()
    create_info = ctypes.create_string_buffer(struct.pack("I", 1), 64)  # its type, and nothing asked for
    if loader.vkCreateInstance(create_info, None, ctypes.byref(instance)) < 0:
        return []
    if loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
        return []
    found = []
    for handle in handles[: count.value]:
        properties = ctypes.create_string_buffer(1024)  # The structure has 824 bytes.
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        found.append(properties.raw)
    loader.vkDestroyInstance(instance, None)
    return found


def device_name() -> str:
    """In the guest: the device that WebGPU will choose, and its driver."""
    found = [struct.unpack_from("5I256s", properties) for properties in _properties()]
    if not found:
        raise NotRun("Vulkan finds no device in the sandbox: install the GPU's Vulkan driver")
    _, driver, vendor, _, kind, raw = min(found, key=lambda device: PREFERENCE.index(device[4]))
    name = raw.partition(b"\0")[0].decode(errors="replace")
    if kind == PREFERENCE[-1]:
        return f"{name.split(' (')[0]} (software adapter)"
    if vendor == NVIDIA and devices.NAME in os.environ:  # It numbers its drivers in its own way.
        return os.environ[devices.NAME]
    return f"{name}, driver {driver >> 22}.{driver >> 12 & 0x3FF}.{driver & 0xFFF}"
