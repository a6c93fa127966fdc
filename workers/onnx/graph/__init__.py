"""Traces, cuts and shrinks ONNX graphs."""
