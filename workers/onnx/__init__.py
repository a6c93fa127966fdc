"""Investigates ONNX models."""
