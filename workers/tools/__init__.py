"""Investigates the tools that make and read ONNX models: onnx's own, and skl2onnx."""
