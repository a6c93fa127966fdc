"""Divide by a float: a number over whole numbers, or over a traced size, is traced as their reciprocal."""


def rdiv(input, other):
    return NotImplemented if input.is_floating_point() else other / input.float()
