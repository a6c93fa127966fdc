"""The part of `mil.py` that runs beside torch and coremltools."""

import time

import coremltools as ct
import numpy as np
import torch
import transformers

from runners.adapters.mil import evaluate


class Hidden(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(*inputs, return_dict=False)[0]


def words(length):
    return torch.randint(5, 5000, (2, length)), (torch.arange(length) < torch.tensor([[length], [5]])).long()


@torch.no_grad()
def compare(folder):
    torch.manual_seed(0)
    module = Hidden(transformers.AutoModel.from_pretrained(folder)).eval()
    if module.model.main_input_name == "pixel_values":
        traced_on = given = (torch.randn(1, 3, 224, 224),)
        types = [ct.TensorType(shape=given[0].shape)]
    else:
        traced_on, given = words(16), words(128)
        length = ct.RangeDim(1, 512)
        types = [ct.TensorType(shape=(2, length), dtype=np.int32) for _ in given]
    traced, expected, rows = torch.jit.trace(module, traced_on), module(*given).numpy(), []
    for precision in (ct.precision.FLOAT32, ct.precision.FLOAT16):
        program = ct.convert(traced, inputs=types, convert_to="milinternal", compute_precision=precision)
        function, started = program.functions["main"], time.process_time()
        (actual,) = evaluate(
            program, {name: x.numpy() for name, x in zip(function.inputs, given, strict=True)}
        )
        seconds = time.process_time() - started
        ops = sum(op.op_type != "const" for op in function.operations)
        difference = f"differs by {np.abs(actual - expected).max():.1e} in {np.abs(expected).max():.1f}"
        rows.append([precision.value, f"{ops} ops", difference, f"{seconds:.1f} CPU s"])
    return rows
