"""Reduction, bisection and comparison, for any kind of program."""
