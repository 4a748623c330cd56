"""Finding the pictures inside any file, and storing the file so that it comes back byte for byte.

The finders only guess. The library restores and compares each piece, so a wrong guess costs size, and never
data. docs/reversible-coding.md says what is found.
"""

from isthmus.reversible.finding import holds_pictures

__all__ = ["holds_pictures"]
