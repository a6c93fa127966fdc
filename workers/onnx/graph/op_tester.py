"""One node with its inputs and expected outputs as a case for onnxruntime's C++ `OpTester`."""

import re
import textwrap
from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper

from runners.spec import Values
from workers.search.comparison import Tolerance

# Beyond this many values, a test's data belongs in a file.
MOST_VALUES = 2000
TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "MLFloat16",
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
ATTRIBUTE_TYPES = {
    AttributeProto.INT: "int64_t",
    AttributeProto.INTS: "int64_t",
    AttributeProto.FLOAT: "float",
    AttributeProto.FLOATS: "float",
    AttributeProto.STRING: "std::string",
    AttributeProto.STRINGS: "std::string",
}
HEAD = """// Not compiled: whichop ran this node and these values through onnxruntime's Python package.
#include <limits>

#include "gtest/gtest.h"
#include "test/providers/provider_test_utils.h"

namespace onnxruntime {
namespace test {
"""
TAIL = """
}  // namespace test
}  // namespace onnxruntime
"""


class _Unwritable(Exception):
    """The node holds something that has no plain form in C++."""


def _string(text: str) -> str:
    if not re.fullmatch(r"[\w ,.:>-]*", text, re.ASCII):
        raise _Unwritable
    return f'"{text}"'


def _literal(value: Any, kind: str) -> str:
    if kind == "std::string":
        return _string(value.decode("latin-1"))
    if kind == "bool":
        return "true" if value else "false"
    if kind == "MLFloat16":
        return f"MLFloat16({_literal(value, 'float')})"
    if kind not in ("float", "double"):
        if int(value) == -(2**63):  # C++ reads it as the negation of a number that is too large.
            return "std::numeric_limits<int64_t>::min()"
        return f"{value}{'ULL' if int(value) >= 2**63 else ''}"
    if np.isnan(value):
        return f"std::numeric_limits<{kind}>::quiet_NaN()"
    if np.isinf(value):
        return f"{'-' if value < 0 else ''}std::numeric_limits<{kind}>::infinity()"
    return f"{np.float32(value)!s}f" if kind == "float" else repr(float(value))


def _braces(values: Any, kind: str) -> str:
    return "{" + ", ".join(_literal(value, kind) for value in values) + "}"


def _attribute(attribute: AttributeProto) -> str:
    if attribute.type not in ATTRIBUTE_TYPES:
        raise _Unwritable
    kind, value = ATTRIBUTE_TYPES[attribute.type], helper.get_attribute_value(attribute)
    typed = f"std::vector<{kind}>{_braces(value, kind)}" if isinstance(value, list) else None
    return f"  test.AddAttribute({_string(attribute.name)}, {typed or kind + _braces([value], kind)});"


def _tensor(port: str, index: int, value: Any, last: str = "") -> str:
    if not isinstance(value, np.ndarray) or value.dtype.name not in TYPES:
        raise _Unwritable
    kind = TYPES[value.dtype.name]
    call = f'test.Add{port}<{kind}>("{port.lower()}_{index}", {_braces(value.shape, "int64_t")}, '
    call += f"{_braces(value.reshape(-1), kind)}{last});"
    return textwrap.fill(call, 120, initial_indent="  ", subsequent_indent=" " * 6, break_on_hyphens=False)


def _lines(
    node: onnx.NodeProto, opset: int, values: Values, fed: Collection[str], tolerance: Tolerance
) -> list[str]:
    domain = f", {_string(node.domain)}" if node.domain else ""
    lines = [f"  OpTester test({_string(node.op_type)}, {opset}{domain});", *map(_attribute, node.attribute)]
    for index, name in enumerate(node.input):
        constant = "" if name in fed else ", /*is_initializer=*/true"
        left_out = "  test.AddOptionalInputEdge<float>();"
        lines.append(_tensor("Input", index, values.get(name), constant) if name else left_out)
    for index, name in enumerate(node.output):
        if not name:
            lines.append("  test.AddOptionalOutputEdge<float>();")
            continue
        lines.append(_tensor("Output", index, values.get(name)))
        for sort, bound in zip(("Rel", "Abs"), tolerance.bounds(values[name]), strict=True):
            if bound:
                lines.append(f'  test.SetOutput{sort}Err("output_{index}", {bound:.1e}f);')
    return [*lines, "  test.Run();"]


def case(
    node: onnx.NodeProto, opset: int, values: Values, fed: Collection[str], tolerance: Tolerance
) -> str | None:
    """`values` holds its inputs and outputs, and inputs that are not `fed` are constants.

    None if there are too many, or a type or attribute cannot be written.
    """
    size = sum(getattr(values.get(name), "size", 0) for name in (*node.input, *node.output))
    if size > MOST_VALUES or not re.fullmatch(r"[A-Za-z]\w*", node.op_type, re.ASCII):
        return None
    try:
        lines = _lines(node, opset, values, fed, tolerance)
    except _Unwritable:
        return None
    return "\n".join([HEAD, f"TEST({node.op_type}OpTest, Regression) {{", *lines, "}", TAIL])
