"""Entropy coding of tensors, with no picture and no framework."""
