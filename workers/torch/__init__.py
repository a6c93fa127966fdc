"""Torch programs: find the call that a converter fails on, and a workaround for it."""
