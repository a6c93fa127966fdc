"""For a trigonometric or hyperbolic op that a backend lacks. Not for float16, which loses too much."""

import math
from typing import Any

from workers.rewrites.editing import Place, at_places, require

FAMILY = "decomposition"
OPS = "Cos Sin Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"


@at_places
def trigonometric_identity(at: Place) -> Any:
    """Compute the {op} from related functions."""
    op, x = at.node.op_type, at.input(0)
    require(at.dtype(x).itemsize >= 4)
    match op:
        case "Cos":
            half = at.Sin(at.Mul(x, 0.5))  # halving is exact, where adding pi/2 rounds
            return at.Sub(1, at.Mul(at.Mul(half, half), 2))
        case "Sin":
            return at.Cos(at.Sub(x, math.pi / 2))
        case "Tan":
            return at.Div(at.Sin(x), at.Cos(x))
        case "Asin" | "Acos":
            angle = at.Atan(at.Div(x, at.Sqrt(at.Mul(at.Sub(1, x), at.Add(x, 1)))))
            return angle if op == "Asin" else at.Sub(math.pi / 2, angle)
        case "Atan":
            return at.Asin(at.Div(x, at.Sqrt(at.Add(at.Mul(x, x), 1))))
        case "Sinh" | "Cosh":
            up, down = at.Exp(at.Sub(x, math.log(2))), at.Exp(at.Sub(-math.log(2), x))
            return at.Sub(up, down) if op == "Sinh" else at.Add(up, down)
        case "Asinh":
            return at.Mul(at.Sign(x), at.Log(at.Add(at.Abs(x), at.Sqrt(at.Add(at.Mul(x, x), 1)))))
        case "Acosh":
            return at.Log(at.Add(x, at.Mul(at.Sqrt(at.Sub(x, 1)), at.Sqrt(at.Add(x, 1)))))
    return at.Mul(at.Log(at.Div(at.Add(x, 1), at.Sub(1, x))), 0.5)
