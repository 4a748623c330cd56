"""Raw DEFLATE streams (RFC 1951) whose inflated size is known beforehand."""

import zlib

from isthmus.errors import DamagedFileError


def deflate(data: bytes | memoryview, level: int, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> bytes:
    compressor = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, memLevel=9, strategy=strategy)
    return compressor.compress(data) + compressor.flush()


def inflate(stream: bytes | memoryview, size: int, name: str) -> bytes:
    """Exactly `size` bytes. Whatever the stream holds, no more than one byte beyond that is made."""
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        data = decompressor.decompress(stream, size + 1)
        if len(data) == size and decompressor.eof and not decompressor.unused_data:
            return data
    except zlib.error:
        pass
    raise DamagedFileError(f"the file is damaged: its {name} does not unpack to the stated size")
