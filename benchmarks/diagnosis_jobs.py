"""The models of the diagnosis benchmark: a small CNN, MiniLM and a Piper voice, each with a real bug.

The models are `Xenova/all-MiniLM-L6-v2` with fixed input shapes, and the `en_US-ljspeech-medium` voice of
`rhasspy/piper-voices`. The `Cos` and `Resize` nodes are put in here.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import httpx
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from runners.host import this_host

MINILM = "Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
PIPER = "rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
ORT, TVM = "onnxruntime@1.28.0", "tvm@0.27.0.post1"
TOKENS = 14


def from_hub(path: str) -> onnx.ModelProto:
    kept = this_host().cache / "benchmarks" / path.replace("/", "-")
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        answer = httpx.get(f"https://huggingface.co/{path}", follow_redirects=True, timeout=600)
        kept.write_bytes(answer.raise_for_status().content)
    return onnx.load(kept)


def cnn(blocks: int = 6) -> tuple[onnx.ModelProto, dict]:
    """Residual blocks of five nodes."""
    random, nodes, weights, last = np.random.default_rng(0), [], [], "x"
    for block in range(blocks):
        first, second, *made = (f"{part}{block}" for part in ("u", "v", "a", "b", "c", "d", "e"))
        for name in (first, second):
            weights.append(
                numpy_helper.from_array(random.normal(0, 0.1, (8, 8, 3, 3)).astype("float32"), name)
            )
        steps = [
            ("Conv", [last, first]),
            ("Relu", [made[0]]),
            ("Conv", [made[1], second]),
            ("Add", [made[2], last]),
            ("Tanh", [made[3]]),
        ]
        for (op, inputs), output in zip(steps, made, strict=True):
            pads = {"pads": [1] * 4} if op == "Conv" else {}
            nodes.append(helper.make_node(op, inputs, [output], f"{op}_{len(nodes)}", **pads))
        last = made[-1]
    ends = [
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8, 15, 15])],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, [1, 8, None, None])],
    ]
    graph = helper.make_graph(nodes, "cnn", *ends, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model, {"x": random.normal(size=(1, 8, 15, 15)).astype("float32")}


def minilm() -> tuple[onnx.ModelProto, dict]:
    """With fixed input shapes, since TVM cannot import it with open ones."""
    model = from_hub(MINILM)
    for each in (*model.graph.input, *model.graph.output):
        for dim, size in zip(each.type.tensor_type.shape.dim, (1, TOKENS), strict=False):
            dim.dim_value = size
    ids = np.random.default_rng(0).integers(1000, 20000, (1, TOKENS))
    return model, {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def piper(random: bool) -> tuple[onnx.ModelProto, dict]:
    model = from_hub(PIPER)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike" and not random:
            node.op_type = "Identity"
            del node.attribute[:]
    ids = np.random.default_rng(0).integers(1, 100, (1, TOKENS))
    return model, {"input": ids, "input_lengths": np.array([TOKENS]), "scales": np.float32([0.667, 1, 0.8])}


def _after(case: tuple[onnx.ModelProto, dict], op: str, steps: list[tuple], **constants: np.ndarray):
    """Puts a chain of nodes behind the middle one of this op."""
    model, feeds = case
    places = [index for index, node in enumerate(model.graph.node) if node.op_type == op]
    at = places[len(places) // 2]
    names = [f"added_{index}" for index in range(len(steps))] + [model.graph.node[at].output[0]]
    model.graph.node[at].output[0] = names[0]
    for index, (kind, inputs, attributes) in enumerate(steps):
        node = helper.make_node(
            kind, [names[index], *inputs], [names[index + 1]], f"added_{kind}_{index}", **attributes
        )
        model.graph.node.insert(at + 1 + index, node)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model, feeds


def with_cosine(case: tuple[onnx.ModelProto, dict], op: str):
    return _after(
        case,
        op,
        [("Cast", [], {"to": TensorProto.DOUBLE}), ("Cos", [], {}), ("Cast", [], {"to": TensorProto.FLOAT})],
    )


def cnn_with_resize(blocks: int = 6):
    return _after(
        cnn(blocks),
        "Tanh",
        [("Resize", ["none", "scales"], {"mode": "linear"})],
        none=np.float32([]),
        scales=np.float32([1, 1, 1.5, 1.5]),
    )


def minilm_with_resize():
    """The attention weights, [1, 12, 14, 14], are scaled by 1.6 and cut back to their size."""
    return _after(
        minilm(),
        "Softmax",
        [("Resize", ["none", "scales"], {"mode": "linear"}), ("Slice", ["starts", "ends", "last_two"], {})],
        none=np.float32([]),
        scales=np.float32([1, 1, 1.6, 1.6]),
        starts=np.array([0, 0]),
        ends=np.array([TOKENS, TOKENS]),
        last_two=np.array([2, 3]),
    )


@dataclass(frozen=True)
class Job:
    build: Callable[[], tuple[onnx.ModelProto, dict]]
    backend: str
    pattern: str  # that Polygraphy is told to look for; whichop is told nothing


JOBS = {
    "cnn-kernel": Job(lambda: with_cosine(cnn(), "Tanh"), ORT, "Could not find an implementation"),
    "minilm-kernel": Job(lambda: with_cosine(minilm(), "Softmax"), ORT, "Could not find an implementation"),
    "piper-random": Job(lambda: piper(random=True), TVM, "RandomNormalLike"),
    "piper-shape": Job(lambda: piper(random=False), TVM, "shape_of"),
    "cnn-resize": Job(cnn_with_resize, TVM, "wrong values"),
    "minilm-resize": Job(minilm_with_resize, TVM, "wrong values"),
}
# A graph ten times as long, for each kind of search.
SCALING = {
    f"{name}-{5 * blocks}": Job(lambda build=build, blocks=blocks: build(blocks), backend, "")
    for name, build, backend in (
        ("kernel", lambda blocks: with_cosine(cnn(blocks), "Tanh"), ORT),
        ("resize", cnn_with_resize, TVM),
    )
    for blocks in (6, 60)
}
