"""One plain compile and run, which is the floor, and then runs at other sizes. No whichop code is involved.

    whole_check.py onnxruntime|tvm|openvino MODEL INPUTS.npz...

It prints the processor seconds up to the end of the first run. It fails if an output is not the one in
the `outputs` file beside the inputs, where there is one.
"""

import sys
import time
from pathlib import Path

import numpy as np

backend, path, *sets = sys.argv[1:]
if backend == "tvm":
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    main = tvm.relax.VirtualMachine(tvm.compile(from_onnx(onnx.load(path)), target="llvm"), tvm.cpu())["main"]

    def run(feeds):
        result = main(*map(tvm.runtime.tensor, feeds.values()))
        return (result if hasattr(result, "numpy") else result[0]).numpy()

elif backend == "openvino":
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def run(feeds):
        return compiled(feeds)[0]

else:
    import onnxruntime

    session = onnxruntime.InferenceSession(path)

    def run(feeds):
        return session.run(None, feeds)[0]


for index, inputs in enumerate(map(Path, sets)):
    got = run(dict(np.load(inputs)))
    if not index:
        print("floor", time.process_time(), flush=True)
    truth = inputs.with_name(inputs.name.replace("inputs", "outputs"))
    if truth.exists() and not np.allclose(got, np.load(truth)["arr_0"], 1e-3, 1e-3):
        sys.exit("wrong values")
