"""Probabilistic ops in plain TensorFlow, one module to a group. Internal: see docs/ops.md."""
