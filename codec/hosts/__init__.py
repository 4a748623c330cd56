"""Thin adapters that let other programs use Isthmus. They hold no rule of the format."""
