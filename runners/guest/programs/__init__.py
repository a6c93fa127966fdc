"""Torch programs in the guest: record their calls, and take them or a cut of them along a route."""
