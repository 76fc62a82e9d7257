"""Checks and times imported ONNX models."""
