"""TVM on CUDA and Metal, through the same steps as on the CPU.

Neither has run on its hardware. They were checked against `support/nvcc.py`, `relax/vm_build.py` and
`relax/pipeline.py` of 0.27.0.post1, and against the libraries in its Linux and macOS wheels.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import os
from typing import Any

from runners import devices
from runners.backends import tvm as cpu
from runners.devices import apple, nvidia
from runners.errors import NotRun
from runners.spec import Backend, Mentions, Options, Requirements, Trial, Values

# TVM's GPU schedules need the size of shared memory. These are what every such device has.
SHARED_MEMORY = {"cuda": 49152, "metal": 32768}
TARGETS = {"cuda": ("cuda", "nvptx"), "metal": ("metal",)}


def _target(kind: str) -> str:
    return json.dumps({"kind": kind, "max_shared_memory_per_block": SHARED_MEMORY[kind]})


def run(kind: str, trial: Trial) -> list[Values]:
    import tvm

    with devices.faults():
        if not (tvm.runtime.enabled(kind) and getattr(tvm, kind)().exist):
            raise NotRun(
                f"this build of TVM finds no {kind} device: it lacks that runtime, or the driver is too old"
            )
        trial.tell(device=os.environ.get(devices.NAME))
        return cpu.run(trial, _target(kind), kind)


def repro(kind: str, options: Options) -> str:
    return cpu.repro(options, _target(kind), kind)


def cuda_requirements(version: str) -> Requirements:
    """The wheels link CUDA 13's runtime, and compile kernels with NVRTC, which needs the headers."""
    toolkit = ("cuda-bindings==13.*", "cuda-toolkit[cudart,nvrtc,cccl,crt]==13.0.*")
    base = cpu.requirements(version)
    return dataclasses.replace(base, packages=base.packages + toolkit)


def _backend(kind: str, **fields: Any) -> Backend:
    steps: dict[str, Any] = {"run": functools.partial(run, kind), "repro": functools.partial(repro, kind)}
    return dataclasses.replace(
        cpu.CPU, name=f"tvm-{kind}", coarse_float32=True, providers=TARGETS[kind], **steps, **fields
    )


BACKENDS = (
    _backend(
        "cuda",
        title="TVM CUDA",
        pools=("linux-gpu",),
        requirements=cuda_requirements,
        access=nvidia.access,
        mentions=Mentions(
            provider_of="tvm",
            prose=r"cuda",
            code=r"(arget\W{1,3}|device\(.)(cuda|nvidia/)|tvm\.cuda",
            error=r"CUDA (failure|error)|CUBLAS|CUDNN|cudaError|CUDA_ERROR|nvcc|nvrtc",
            fallback=True,
        ),
    ),
    _backend(
        "metal",
        title="TVM Metal",
        pools=("macos-arm",),
        access=apple.access,
        mentions=Mentions(
            provider_of="tvm",
            prose=r"metal",
            code=r"[\"' ]metal\b|tvm\.metal|apple/m\d",
            error=r"Metal|metal_",
        ),
    ),
)
