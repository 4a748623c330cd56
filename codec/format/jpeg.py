"""What the library finds in a JPEG file. Nothing here refuses a file, however damaged."""

from collections.abc import Iterator

from isthmus import _core

START = b"\xff\xd8"
END = 0xD9


def segments(data: bytes | memoryview, offset: int = len(START)) -> Iterator[tuple[int, int, int]]:
    """Each one's marker, start and end, up to and including the end marker.

    A segment's body starts 4 bytes in. One that is cut short ends past the end of the data.
    """
    while True:
        marker, start, offset = _core.jpeg_segment(data, offset)
        if marker and marker != START[1]:
            yield marker, start, offset
        if marker in (0, END):
            return


def measure(data: bytes) -> tuple[int, int]:
    """The width and height of the first frame, before any turning; one pixel if there is none."""
    return _core.jpeg_size(data)
