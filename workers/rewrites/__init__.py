"""Rewrites of ONNX graphs: one rule a file, what rules edit with, and `rewrite.py`."""
