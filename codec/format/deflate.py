"""Raw DEFLATE (RFC 1951), lent to the library so that building it needs no zlib headers."""

import zlib


def deflate(data: bytes, level: int, runs_only: bool = False) -> bytes:
    strategy = zlib.Z_RLE if runs_only else zlib.Z_DEFAULT_STRATEGY
    compressor = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, memLevel=9, strategy=strategy)
    return compressor.compress(data) + compressor.flush()


def inflate(stream: bytes, size: int) -> bytes | None:
    """None unless it is one whole stream. Whatever it holds, no more than one byte beyond `size` is made."""
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        data = decompressor.decompress(stream, size + 1)
    except zlib.error:
        return None
    return data if decompressor.eof and not decompressor.unused_data else None
