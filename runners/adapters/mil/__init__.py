"""Evaluates the MIL program that coremltools converted a model to, with numpy and without a Mac.

Each op is written from its documented meaning. MIL's own value inference is not used: it lacks the layers,
and is wrong in places (it ignores a scatter's mode and a concat's `interleave`).
"""

from runners.adapters.mil.program import OPS, Unevaluated, evaluate

__all__ = ["OPS", "Unevaluated", "evaluate"]
