"""onnxruntime-web in Chromium, on its WebGPU or wasm provider.

Its options are `entry` (a file of the package's `dist`), `provider`, and those of onnxruntime that
JavaScript can set.

The entry file matters: from 1.23, `ort.webgpu.*` holds the native WebGPU provider and `ort.min.js` the older
JSEP one, and they have different bugs. wasm gets one thread, as on any page that is not cross-origin
isolated.
"""

from __future__ import annotations

import dataclasses
import json
import re
import sys
from pathlib import Path

from runners.adapters.browser import chromium
from runners.adapters.browser.scripts import Library
from runners.backends import onnxruntime_mentions as mentions
from runners.backends import release
from runners.backends.onnxruntime import CPU, LEVELS
from runners.errors import NotInstallable, NotRun
from runners.spec import Backend, Options, Requirements, Trial, Values

PACKAGE = "onnxruntime-web"
# The first release whose WebGPU provider was not a preview.
OLDEST = (1, 17)
DEFAULT_ENTRY = "ort.webgpu.min.js"
ENTRY = re.compile(r"ort(?P<build>|\.all|\.webgpu|\.jspi|\.wasm)(?P<form>(\.min)?\.m?js|\.bundle\.min\.mjs)")
# Before this, a build comes only as `.min.js`.
MODULES_SINCE = (1, 19)
# Before this, `ort.min.js` has no WebGPU provider, and `ort.webgpu.min.js` has the one that it gained.
WEBGPU_IN_PLAIN_SINCE = (1, 21)
# The verbose log is the only account of where nodes run.
VERBOSE = {"logSeverityLevel": 0}
PLACED = re.compile(r"(?:All nodes|Node\(s\)) placed on \[(\w+)\]")
PLACED_NODE = re.compile(r"VerifyEachNodeIsAssignedToAnEp\] {3}(\w+) \((.*)\)")
# Added by onnxruntime to move tensors between providers.
COPIES = ("MemcpyToHost", "MemcpyFromHost")


def requirements(version: str) -> Requirements:
    if () < release(version) < OLDEST:
        raise NotInstallable(f"whichop runs {PACKAGE} from 1.17, and {version} is older")
    return chromium.requirements(PACKAGE, version)


def entry_of(version: str, options: Options) -> str:
    """The reporter's entry file, or the one of this release that holds the same provider."""
    stated = ENTRY.fullmatch(str(options.get("entry") or DEFAULT_ENTRY))
    if not stated:
        return DEFAULT_ENTRY
    build, form = stated["build"], stated["form"]
    has_webgpu = build != ".wasm" and (build or release(version) >= WEBGPU_IN_PLAIN_SINCE)
    if _provider(options) == "webgpu" and not has_webgpu:
        build = ".webgpu"
    return f"ort{build}{form if release(version) >= MODULES_SINCE else '.min.js'}"


def _provider(options: Options) -> str:
    provider = str(options.get("provider") or "webgpu")
    if provider not in ("webgpu", "wasm"):
        raise NotRun(f"whichop runs {PACKAGE} on webgpu and wasm, not on {provider}")
    return provider


def _library(version: str, options: Options) -> Library:
    session: Options = {"executionProviders": [_provider(options)]}
    if options.get("level") in LEVELS:
        session["graphOptimizationLevel"] = "disabled" if options["level"] == "disable" else options["level"]
    if options.get("free_dimensions"):
        session["freeDimensionOverrides"] = options["free_dimensions"]
    # The library joins nested keys with dots, and takes joined ones as they are.
    extra = dict(options.get("config", {}))
    if options.get("disabled_optimizers"):
        extra["optimization.disable_specified_optimizers"] = ";".join(options["disabled_optimizers"])
    if extra:
        session["extra"] = extra
    entry = f"dist/{entry_of(version, options)}"
    return Library(PACKAGE, entry, "onnxruntime", session, webgpu=_provider(options) == "webgpu")


def placements(log: str) -> dict[str, list[str]]:
    """The names of the nodes on each provider. A provider that took every node lists none."""
    placed: dict[str, list[str]] = {}
    nodes: list[str] = []
    for line in log.splitlines():
        provider, node = PLACED.search(line), PLACED_NODE.search(line)
        if provider:
            nodes = placed.setdefault(provider[1], [])
        elif node and node[1] not in COPIES:
            nodes.append(node[2] or node[1])
    return placed


def run(trial: Trial) -> list[Values]:
    from runners.adapters.browser import tensors
    from runners.adapters.browser.session import Session, whole_model

    home = Path(sys.prefix, "node_modules", PACKAGE)
    version = json.loads((home / "package.json").read_bytes())["version"]
    library = _library(version, trial.options)
    entry = Path(library.file).name
    if not (home / library.file).exists():
        raise NotRun(f"{PACKAGE} {version} has no {entry}")
    if entry != (trial.options.get("entry") or entry):
        trial.tell(notes=[f"It ran from {entry}: in this release, the reported entry file cannot run it."])
    verbose = dataclasses.replace(library, options={**library.options, **VERBOSE})
    session = Session(trial, verbose, whole_model(trial.model))
    placed = placements(session.log)
    if library.webgpu:
        trial.tell(on_cpu=placed.get("CPUExecutionProvider", []))
    results = [
        {output["name"]: tensors.decode(output, content) for output, content in session.run(feeds)}
        for feeds in trial.feeds
    ]
    # Only now, since an error on the way is the backend's wherever the nodes were.
    if library.webgpu and list(placed) == ["CPUExecutionProvider"]:
        raise NotRun("every node fell back to the CPU, so nothing ran on WebGPU")
    return results


def page(version: str, options: Options, model: bytes, feeds: Values, expected: Values | None) -> str:
    from runners.adapters.browser.page import write

    return write(_library(version, options), version, model, feeds, expected)


def alternatives(options: Options) -> dict[str, Options]:
    return {} if options.get("provider") == "wasm" else {"wasm": {**options, "provider": "wasm"}}


BACKENDS = (
    Backend(
        name=PACKAGE,
        title=PACKAGE,
        family=PACKAGE,
        pools=("browser",),
        package=PACKAGE,
        requirements=requirements,
        run=run,
        resident=True,
        registry="npm",
        default_version="1.31.1",
        compare_url=CPU.compare_url,
        kernels_of=CPU.family,
        access=chromium.access,
        page=page,
        optimizers=CPU.optimizers,
        unoptimized=CPU.unoptimized,
        without=CPU.without,
        alternatives=alternatives,
        mentions=mentions.WEB,
    ),
)
