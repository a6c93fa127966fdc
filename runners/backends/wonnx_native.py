"""wonnx through its Python package, on Vulkan."""

from __future__ import annotations

from runners import devices
from runners.backends.wonnx import shaped
from runners.devices import vulkan
from runners.errors import NotRun
from runners.spec import Backend, Options, Requirements, Trial, Values


def preload() -> None:
    import onnx  # noqa: F401
    import wonnx  # noqa: F401


def run(trial: Trial) -> list[Values]:
    import numpy as np
    import onnx
    import wonnx

    trial.tell(device=vulkan.device_name())
    model = onnx.load(trial.model)  # wonnx reads no external data
    declared = {output.name: output.type.tensor_type for output in model.graph.output}
    results = []
    with devices.faults():
        trial.stage("load")
        session = wonnx.Session.from_bytes(model.SerializeToString())
        for feeds in trial.feeds:
            if any(getattr(value, "dtype", None) != np.float32 for value in feeds.values()):
                raise NotRun("the model loads, but wonnx's Python API takes only float32 inputs")
            trial.stage("run")
            flat = session.run({name: value.ravel().tolist() for name, value in feeds.items()})
            results.append({name: shaped(flat[name], declared[name]) for name in declared if name in flat})
    return results


def repro(options: Options) -> str:
    return """import numpy as np
import wonnx


def run(model, feeds):
    session = wonnx.Session.from_bytes(model.SerializeToString())
    flat = session.run({name: value.ravel().tolist() for name, value in feeds.items()})
    shapes = {o.name: [d.dim_value for d in o.type.tensor_type.shape.dim] for o in model.graph.output}
    return [np.array(flat[name], np.float32).reshape(shape) for name, shape in shapes.items()]
"""


BACKENDS = (
    Backend(
        name="wonnx-native",
        title="wonnx (native)",
        family="wonnx",
        pools=("linux-gpu",),
        package="wonnx",
        requirements=lambda version: Requirements((f"wonnx=={version}", "onnx")),
        run=run,
        preload=preload,
        default_version="0.5.1",
        compare_url="https://github.com/webonnx/wonnx/compare/v{old}...v{new}",
        access=lambda: vulkan.access(lavapipe=True),
        repro=repro,
    ),
)
