"""Runs rewrite scripts in the toolbox, and times what they make."""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from pathlib import Path

import onnx
import onnxruntime
from onnx.external_data_helper import ExternalDataInfo

from runners.adapters import ort_values
from runners.formats import graphs, wire
from runners.guest.toolbox import validity
from runners.spec import Values


def _external(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    inner = (body for node in graphs.walk(model.graph.node) for body in graphs.bodies(node))
    return [tensor for graph in (model.graph, *inner) for tensor in graph.initializer if tensor.external_data]


def _stored(tensor: onnx.TensorProto, model: Path) -> bytes:
    place = ExternalDataInfo(tensor)
    with (model.parent / place.location).open("rb") as stream:
        stream.seek(place.offset or 0)
        return stream.read(place.length or -1)


def _without_shared_weights(target: Path, source: Path, name: str) -> list[Path]:
    """The model, pointing to the source's data wherever its own is the same, and the rest in `name`."""
    model, rest = onnx.load(target, load_external_data=False), target.with_name(name)
    external = _external(model)
    if not external:
        return [target]
    before = {tensor.name: tensor for tensor in _external(onnx.load(source, load_external_data=False))}
    with rest.open("wb") as stream:
        for tensor in external:
            data, old = _stored(tensor, target), before.get(tensor.name)
            del tensor.external_data[:]
            if old is not None and data == _stored(old, source):
                tensor.external_data.extend(old.external_data)
            else:
                for key, value in (("location", name), ("offset", stream.tell()), ("length", len(data))):
                    tensor.external_data.add(key=key, value=str(value))
                stream.write(data)
    target.write_bytes(model.SerializeToString())
    Path(f"{target}.data").unlink()
    return [target, rest]


def run_scripts(scripts: list[str], model: str, names: list[str]) -> list[list[wire.File]]:
    """For each script, the model that it wrote, and under its name the new weights. Nothing where it fails.

    A model that the checker rejects does not count, unless it rejects the original too.
    """
    shutil.rmtree("rewrites", ignore_errors=True)
    written: list[list[wire.File]] = []
    for index, script in enumerate(scripts):
        target = Path("rewrites", str(index), "rewritten.onnx")
        target.parent.mkdir(parents=True)
        sys.argv = ["rewrite.py", model, str(target)]
        files = []
        # A rule that meets a node it was not written for may fail in any way.
        with contextlib.suppress(Exception, SystemExit):
            exec(compile(script, "rewrite.py", "exec"), {"__name__": "__main__"})
            if not validity.check(str(target)) or validity.check(model):
                paths = _without_shared_weights(target, Path(model), names[index])
                files = [wire.File(path, f"{index}/{path.name}") for path in paths]
        written.append(files)
    return written


def seconds(model: str, feeds: Values) -> float | None:
    """The processor time of the quickest of three runs on onnxruntime. None if it cannot run the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        times = []
        for _ in range(3):
            start = time.process_time()
            ort_values.run(session, feeds)
            times.append(time.process_time() - start)
    except Exception:
        return None
    return min(times)
