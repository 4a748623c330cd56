"""The boxes of the ISO base media file format, which AVIF and JPEG XL files are made of."""


def top_level_box(data: bytes, name: bytes) -> memoryview:
    """The body of the first box with this name; empty if there is none."""
    view, offset = memoryview(data), 0
    while offset + 8 <= len(view):
        header, size = 8, int.from_bytes(view[offset : offset + 4]) or len(view) - offset
        if size == 1:
            header, size = 16, int.from_bytes(view[offset + 8 : offset + 16])
        if size < header:
            break
        if view[offset + 4 : offset + 8] == name:
            return view[offset + header : offset + size]
        offset += size
    return view[:0]
