"""A small model and its inputs as a Python script. Every name goes through `repr`, so it stays text."""

import base64
import re
import textwrap
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runners.formats import graphs
from runners.formats.graphs import Array
from runners.guest.trial import PERTURB
from runners.spec import Values
from workers.onnx.graph import shrink
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.inputs import is_fixed
from workers.search.comparison import Tolerance, gaps

# More numbers than this are packed, or as expected values, sampled.
LITERAL = 200
SAMPLED = 8
# A regression test also checks this many that are spread evenly, since an error shows no wrong ones.
SPREAD = 32
WIDTH = 100
UNPACK = """def unpack(text):
    return zlib.decompress(base64.b64decode(text))
"""
CHECK = '''def check(actual, expected, rtol=0, atol=0, shape=None, at=None):
    """With `at`, only the values at those flat positions are compared."""
    actual, shape = np.asarray(actual), expected.shape if shape is None else shape
    shown = actual if at is None or actual.shape != shape else actual.ravel()[at]
    print('expected', expected.dtype, shape, expected, sep='\\n')
    print('actual', actual.dtype, actual.shape, shown, sep='\\n')
    assert (actual.dtype, actual.shape) == (expected.dtype, shape), 'wrong type or shape'
    if rtol or atol:
        np.testing.assert_allclose(shown.astype(float), expected.astype(float), rtol, atol)
    else:
        np.testing.assert_array_equal(shown, expected)
'''
DIRTY = f"""def dirty_memory():
    # A new process is handed zeros, which hide an output that is never written.
    if sys.platform == 'linux':
        ctypes.CDLL(None).mallopt{PERTURB}  # M_PERTURB
"""
LOGGED = """def logged(function):
    # Native code writes its log past sys.stderr.
    with tempfile.TemporaryFile() as log:
        own = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            function()
        finally:
            sys.stderr.flush()
            os.dup2(own, 2)
        log.seek(0)
        return log.read().decode(errors='replace')
"""
IMPORTS = {
    **{name: f"import {name}" for name in ("base64", "ctypes", "os", "sys", "tempfile", "zlib")},
    "np": "import numpy as np",
    "onnx": "import onnx",
    **{name: f"from onnx import {name}" for name in ("TensorProto", "helper", "numpy_helper")},
}
# What the script needs besides the backend, by the name that it is called with.
FUNCTIONS = {
    "values": shrink.PATTERN,
    "unpack": UNPACK,
    "check": CHECK,
    "dirty_memory": DIRTY,
    "logged": LOGGED,
}


def _packed(data: bytes) -> str:
    return f"unpack({base64.b64encode(zlib.compress(data)).decode()!r})"


def _proto(message: Any) -> str:
    return f"onnx.{type(message).__name__}.FromString({_packed(message.SerializeToString())})"


def _number(value: Any) -> str:
    if isinstance(value, np.floating | float) and not np.isfinite(value):
        return "np.nan" if np.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    if isinstance(value, np.floating):
        return str(value)  # The shortest digits that give it back.
    return _value(value.item()) if isinstance(value, np.generic) else repr(value)


def _call(function: str, arguments: Iterable[str], brackets: str = "()") -> str:
    """On one line if it fits."""
    parts, left, right = list(arguments), brackets[0], brackets[1]
    line = f"{function}{left}{', '.join(parts)}{right}"
    if len(line) <= WIDTH and "\n" not in line:
        return line
    return f"{function}{left}\n" + "".join(textwrap.indent(f"{part},\n", "    ") for part in parts) + right


def _list(items: Iterable[str]) -> str:
    return _call("", items, "[]")


def _wrapped(numbers: Iterable[str]) -> str:
    line = ", ".join(numbers)
    if len(line) <= WIDTH:
        return line
    return "\n" + textwrap.indent(textwrap.fill(line, WIDTH, break_on_hyphens=False), "    ") + "\n"


def _array(value: Array) -> str:
    kind = onnx.TensorProto.DataType.Name(graphs.element_type(value))
    own = value.dtype.isbuiltin == 1
    dtype = repr(value.dtype.name) if own else f"helper.tensor_dtype_to_np_dtype(TensorProto.{kind})"
    flat, shape = value.reshape(-1), list(value.shape)
    if value.size > shrink.PARAMETER:
        if (arguments := shrink.pattern_of(value)) is not None:
            return _call("values", [str(shape), dtype, *map(str, arguments)])
        if (flat == flat[0]).all():
            return f"np.full({shape}, {_number(flat[0])}, {dtype})"
    if value.size > LITERAL and value.dtype != object:
        return f"np.frombuffer({_packed(value.tobytes())}, {dtype}).reshape({shape}).copy()"
    if not value.ndim:
        return f"np.array({_number(flat[0])}, {dtype})"
    numbers = ", ".join(map(_number, flat)) if value.dtype == object else _wrapped(map(_number, flat))
    return f"np.array([{numbers}], {dtype})" + (f".reshape({shape})" if value.ndim > 1 else "")


def _tensor(tensor: onnx.TensorProto) -> str:
    return _call("numpy_helper.from_array", [_array(numpy_helper.to_array(tensor)), repr(tensor.name)])


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, onnx.TensorProto):
        return _tensor(value)
    if isinstance(value, onnx.GraphProto):
        return _graph(value)
    if isinstance(value, list):
        return _list(map(_value, value))
    if isinstance(value, dict):
        return _call("", (f"{key!r}: {_value(each)}" for key, each in value.items()), "{}")
    if isinstance(value, bytes) and value.isascii():
        return repr(value.decode())
    return _proto(value) if hasattr(value, "SerializeToString") else _number(value)


def _declared(info: onnx.ValueInfoProto) -> str:
    kind = info.type.tensor_type
    if not kind.elem_type:
        return _proto(info)
    dims = [dim.dim_value if is_fixed(dim) else dim.dim_param or None for dim in kind.shape.dim]
    element = f"TensorProto.{onnx.TensorProto.DataType.Name(kind.elem_type)}"
    shape = dims if kind.HasField("shape") else None
    return f"helper.make_tensor_value_info({info.name!r}, {element}, {shape!r})"


def _node(node: onnx.NodeProto) -> str:
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute if not each.ref_attr_name}
    taken = {"name", "domain", "inputs", "outputs", "op_type", "doc_string", "overload", "lambda"}
    writable = all(
        re.fullmatch(r"[a-zA-Z_]\w*", k, re.ASCII) and k not in taken and v != [] for k, v in given.items()
    )
    if not writable or len(given) < len(node.attribute) or node.overload:
        return _proto(node)
    arguments = [repr(node.op_type), repr(list(node.input)), repr(list(node.output))]
    arguments += [
        f"{key}={value!r}" for key, value in (("name", node.name), ("domain", node.domain)) if value
    ]
    arguments += [f"{k}={_value(np.float32(v) if isinstance(v, float) else v)}" for k, v in given.items()]
    return _call("helper.make_node", arguments)


def _graph(graph: onnx.GraphProto) -> str:
    arguments = [_list(map(_node, graph.node)), repr(graph.name or "graph")]
    arguments += [_list(map(_declared, graph.input)), _list(map(_declared, graph.output))]
    extras = {
        "initializer": list(map(_tensor, graph.initializer)),
        "value_info": list(map(_declared, graph.value_info)),
        "sparse_initializer": list(map(_proto, graph.sparse_initializer)),
    }
    return _call("helper.make_graph", [*arguments, *(f"{k}={_list(v)}" for k, v in extras.items() if v)])


def _model(model: onnx.ModelProto) -> str:
    opsets = _list(f"helper.make_opsetid({entry.domain!r}, {entry.version})" for entry in model.opset_import)
    arguments = ["graph", f"ir_version={model.ir_version}", f"opset_imports={opsets}"]
    if model.functions:
        arguments.append(f"functions={_list(map(_proto, model.functions))}")
    return f"graph = {_graph(model.graph)}\nmodel = {_call('helper.make_model', arguments)}"


def _checks(
    output: str, expected: Any, actual: Any, tolerance: Tolerance, spread: int = 0, whole: bool = False
) -> list[str]:
    if isinstance(expected, list | dict):
        keys = list(expected) if isinstance(expected, dict) else range(len(expected))
        alike = type(actual) is type(expected) and len(actual) == len(expected)
        lines = [f"assert len({output}) == {len(expected)}"]
        for key in keys:
            theirs = (actual.get(key) if isinstance(actual, dict) else actual[key]) if alike else None
            lines += _checks(f"{output}[{key!r}]", expected[key], theirs, tolerance, spread, whole)
        return lines
    if expected is None:
        return [f"assert {output} is None"]
    expected, more = np.asarray(expected), []
    bounds = tolerance.bounds(expected)
    if not whole and expected.size > (LITERAL if spread else LITERAL // 4):
        alike = isinstance(actual, np.ndarray) and (actual.shape, actual.dtype) == (
            expected.shape,
            expected.dtype,
        )
        apart = gaps(actual, expected) if alike else np.zeros(expected.shape)
        if bounds[0]:
            apart = apart / (bounds[1] + bounds[0] * np.nan_to_num(np.abs(expected).astype(float), posinf=0))
        worst = np.argsort(-apart.reshape(-1), kind="stable")[:SAMPLED]
        at = np.union1d(worst, np.linspace(0, expected.size - 1, spread).round().astype(int)).tolist()
        expected, more = (
            expected.reshape(-1)[at],
            [f"shape={expected.shape}", f"at=[{_wrapped(map(str, at))}]"],
        )
    limits = [f"{name}={bound:.2g}" for name, bound in zip(("rtol", "atol"), bounds, strict=True) if bound]
    return [_call("check", [output, _array(expected), *limits, *more])]


def script(
    heading: str,
    backend: str,
    cut: Cut,
    expected: Values,
    actual: Values,
    tolerance: Tolerance,
    dirty_runs: int = 0,
    warning: str = "",
    whole: bool = False,
) -> str:
    """`backend` is source that defines `run(model, feeds)`.

    The outputs in `expected` are compared, and the log must not hold the words in `warning`. Of a large
    output only the values that are furthest from `actual` are, unless `whole`.
    """
    lines = [_model(cut.model), f"feeds = {_value(cut.feeds)}"]
    if dirty_runs:
        lines.append("dirty_memory()")
    if dirty_runs > 1:
        lines.append(f"for _ in range({dirty_runs - 1}):\n    run(model, feeds)")
    if warning:
        lines += ["log = logged(lambda: run(model, feeds))", "print(log)"]
        lines.append(f"assert {warning!r} not in log, 'the warning was logged'")
    else:
        lines.append("outputs = run(model, feeds)")
    for index, name in enumerate(output.name for output in cut.model.graph.output):
        if name in expected:
            lines += _checks(f"outputs[{index}]", expected[name], actual.get(name), tolerance, whole=whole)
    body = "\n".join(lines if expected or warning else [*lines, "print(outputs)"])
    return _file(heading, backend, body)


def with_lines(heading: str, imports: str, model: onnx.ModelProto, lines: str) -> str:
    """A script that builds `model` and goes on with these lines."""
    return _file(heading, f"{imports}\n", f"{_model(model)}\n{lines}")


def test_function(
    heading: str, name: str, backend: str, cut: Cut, expected: Values, actual: Values, tolerance: Tolerance
) -> str:
    """A file with one pytest function, which compares every output. Run as a script, it calls it."""
    steps = "outputs = run(model, feeds)"
    # Tests spell their steps out, so a `run` that ends the source and returns once is inlined.
    plain = re.fullmatch(
        r"(?s)(.*)def run\(model, feeds\):\n((?:    [^\n]*\n)*)    return ([^\n]*)\n", backend
    )
    if plain and not re.search(r"\breturn\b", plain[2]):
        backend, steps = plain[1], f"{textwrap.dedent(plain[2])}outputs = {plain[3]}"
    checks = [
        line
        for index, output in enumerate(each.name for each in cut.model.graph.output)
        for line in _checks(f"outputs[{index}]", expected[output], actual.get(output), tolerance, SPREAD)
    ]
    body = "\n\n".join([f"{_model(cut.model)}\nfeeds = {_value(cut.feeds)}", steps, "\n".join(checks)])
    function = f"def {name}():\n{textwrap.indent(body, '    ')}"
    return _file(heading, backend, f"{function}\n\n\nif __name__ == '__main__':\n    {name}()")


def _file(heading: str, backend: str, body: str) -> str:
    """The body, after the imports and functions that it needs."""
    theirs = re.findall(r"(?m)^(?:import|from) .*$", backend)
    functions = [own + "\n"] if (own := re.sub(r"(?m)^(?:import|from) .*\n", "", backend).strip()) else []
    functions += [text for name, text in FUNCTIONS.items() if re.search(rf"(?<![\w.]){name}\(", body)]
    code = "\n\n".join([*functions, body])
    ours = [line for name, line in IMPORTS.items() if re.search(rf"(?<![\w.]){name}\.", code)]
    named = [line.rpartition(" ")[2] for line in ours if line.startswith("from")]
    ours = [line for line in ours if line.startswith("import")] + [f"from onnx import {', '.join(named)}"]
    imports = sorted({*ours, *theirs}, key=lambda line: (line.startswith("from"), line))
    return f"# {' '.join(heading.split())}\n" + "\n".join(imports) + f"\n\n\n{code}\n"
