"""Loads one model into a fresh copy of a JavaScript library, and runs it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
from onnx.external_data_helper import _get_all_tensors, uses_external_data

from runners.adapters.browser import failures, tensors
from runners.adapters.browser.browser import browser
from runners.adapters.browser.scripts import Library, source
from runners.errors import NotRun
from runners.spec import Trial, Values

# The most that protobuf can hold in one message.
MODEL_BYTES = (1 << 31) - 1


def whole_model(path: Path) -> bytes:
    """The model as one file, since a page has no folder to find weights in."""
    content = path.read_bytes()
    model = onnx.load_model_from_string(content)
    outside = [tensor for tensor in _get_all_tensors(model) if uses_external_data(tensor)]
    size = len(content)
    for tensor in outside:
        # Not by onnx, which refuses the linked files that cuts of one model share.
        place = {entry.key: entry.value for entry in tensor.external_data}
        with (path.parent / place["location"]).open("rb") as weights:
            weights.seek(int(place.get("offset", 0)))
            data = weights.read(int(place.get("length", -1)))
        size += len(data)
        if size > MODEL_BYTES:
            raise NotRun("whichop cannot pass a model of more than 2 GB to a browser")
        tensor.raw_data = data
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return model.SerializeToString() if outside else content


class Session:
    """Making one loads the model. Both that and `run` raise what the library's failure amounts to."""

    def __init__(self, trial: Trial, library: Library, model: bytes) -> None:
        self._trial, self._browser = trial, browser()
        if library.webgpu and not self._browser.adapter:
            raise NotRun("Chromium offers no WebGPU adapter here, not even SwiftShader")
        trial.tell(device=self._browser.describe(library.webgpu))
        server = self._browser.server
        size = len(model) + sum(getattr(v, "nbytes", 0) for feeds in trial.feeds for v in feeds.values())
        with self._browser.driving():
            self._tab = self._browser.tab(size)
            address = f"{server.address}/{library.package}/{library.file}"
            self._tab.evaluate("a => steps.start(a)", {"source": source(library.script), "address": address})
        request = {"address": server.offer("model", model), "options": library.options}
        self.log: str = self._step("load", request)["log"]

    def run(self, feeds: Values) -> list[tuple[dict[str, Any], bytes]]:
        """Each output's description and bytes."""
        server, described = self._browser.server, []
        for index, (name, value) in enumerate(feeds.items()):
            feed, content = tensors.encode(name, value)
            described.append({**feed, "address": server.offer(f"input-{index}", content)})
        outputs = self._step("run", described)["outputs"]
        return [(output, server.blobs.pop(output.get("address"), b"")) for output in outputs]

    def _step(self, stage: str, request: Any) -> dict[str, Any]:
        self._trial.stage(stage)
        with self._browser.driving():
            report: dict[str, Any] = self._tab.evaluate(f"request => steps.{stage}(request)", request)
        # onnxruntime's verbose lines were asked for by us, and would bury the ones that matter.
        for line in report["log"].splitlines():
            if "[V:onnxruntime" not in line and "[I:onnxruntime" not in line:
                print(line)
        if report["spent"]:
            self._browser.retire_tab()
        failures.raise_if_any(report, self._browser.adapter, self._trial.tell)
        return report
