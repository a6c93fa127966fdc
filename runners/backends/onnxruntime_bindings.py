"""onnxruntime's APIs that no pool runs. They have only static limits."""

from __future__ import annotations

import dataclasses

from runners.backends import onnxruntime_mentions as mentions
from runners.backends.onnxruntime import CPU

APIS = {"objc": "Objective-C", "node": "Node.js", "react-native": "React Native"}

BACKENDS = tuple(
    dataclasses.replace(
        CPU,
        name=f"onnxruntime-{name}",
        title=f"onnxruntime {title}",
        run=None,
        static=True,
        mentions=mentions.APIS[name],
    )
    for name, title in APIS.items()
)
