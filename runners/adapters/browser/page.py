"""Writes a repro as one HTML file. Runs on the host."""

from __future__ import annotations

import base64
import html
import json
from typing import Any

import numpy as np

from runners.adapters.browser import tensors
from runners.adapters.browser.scripts import Library, source
from runners.spec import Values

CDN = "https://cdn.jsdelivr.net/npm/"
# Relative, and a tenth of it absolute: wide enough that a release without the bug passes on any GPU.
TOLERANCES = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-6}


def _literal(value: Any) -> str:
    """JSON in which a reporter's names cannot end the script element."""
    return json.dumps(value).replace("<", "\\u003c")


def _tensor(name: str, value: Any) -> dict[str, Any]:
    described, content = tensors.encode(name, value)
    return (
        described if "strings" in described else {**described, "base64": base64.b64encode(content).decode()}
    )


def _expected(name: str, value: Any) -> dict[str, Any]:
    described = _tensor(name, value)
    if described["type"] not in TOLERANCES:
        return described
    rtol = TOLERANCES[described["type"]]
    scale = float(np.abs(value[np.isfinite(value)]).max(initial=0)) or 1
    return {"rtol": rtol, "atol": float(f"{rtol * scale / 10:.1e}"), **described}


def write(library: Library, version: str, model: bytes, feeds: Values, expected: Values | None) -> str:
    """The page says FAILS while the bug is there, and PASSES once it is not."""
    constants = {
        "LIBRARY": f"{CDN}{library.package}@{version}/{library.file}",
        "WEBGPU": library.webgpu,
        "OPTIONS": library.options,
        "MODEL": base64.b64encode(model).decode(),
        "INPUTS": [_tensor(name, value) for name, value in feeds.items()],
        "EXPECTED": [_expected(name, np.asarray(value)) for name, value in (expected or {}).items()],
    }
    declared = "".join(f"const {name} = {_literal(value)};\n" for name, value in constants.items())
    return (
        '<!doctype html>\n<meta charset="utf-8">\n'
        f"<title>Repro for {html.escape(f'{library.package} {version}')}</title>\n"
        '<pre id="result" style="white-space: pre-wrap">Running...</pre>\n'
        "<script>\n// Open this file in Chrome. To try another release, change it in LIBRARY.\n"
        f"{declared}\n{source(library.script)}\n{source('watch', 'repro')}</script>\n"
    )
