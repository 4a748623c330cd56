"""JPEGs with the habits that reversible coders have failed on, from a plain writer that has them all."""

import io
import itertools
from pathlib import Path

import numpy as np
from PIL import Image

END = b"\xff\xd9"
SAMPLE = Path(__file__).parents[2] / "docs/sample.png"


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def saved(size=(70, 50), mode="RGB", **options):
    file = io.BytesIO()
    with Image.open(SAMPLE) as photo:
        Image.fromarray(np.asarray(photo)).crop((140, 80, 140 + size[0], 80 + size[1])).convert(mode).save(
            file, "JPEG", **options
        )
    return file.getvalue()


def _table(kind):
    """Symbols under 128 are their own 8 bits, and the rest take 9. The DC table, kind 0, has only 16."""
    counts = (128, 127) if kind else (16, 0)
    return segment(0xC4, bytes([kind << 4, *[0] * 7, *counts, *[0] * 7, *range(sum(counts))]))


def _symbol(symbol):
    return f"{symbol:08b}" if symbol < 128 else f"{symbol + 128:09b}"


def _value(zeros, value):
    size = abs(value).bit_length()
    return _symbol(zeros << 4 | size) + f"{(value - (value < 0)) % 2**size:0{size}b}"[:size]


def _details(block):
    """The bits up to the last coefficient that is not zero, and whether any follow that."""
    bits, last = "", 0
    for place in np.flatnonzero(block[1:]) + 1:
        runs, zeros = divmod(int(place) - last - 1, 16)
        bits, last = bits + _symbol(0xF0) * runs + _value(zeros, int(block[place])), int(place)
    return bits, last < 63


def _end_run(length):
    return _symbol(length.bit_length() - 1 << 4) + f"{length:b}"[1:] if length else ""


def _scan_bits(blocks, first, last, longest_run):
    bits, level, run = [], 0, 0
    for block in blocks:
        if first == 0:
            bits.append(_value(0, int(block[0]) - level))
            level = int(block[0])
        if last:
            details, ends_early = _details(block)
            if details:
                bits.append(_end_run(run) + details)
                run = 0
            run += ends_early
            if run == (longest_run if first else 1):
                bits.append(_end_run(run))
                run = 0
    return "".join(bits) + _end_run(run)


def written(blocks, *, progressive=False, interval=0, paddings=("1",), longest_run=32767, bits=8):
    """A grey JPEG from [rows, columns, 64] coefficients in zigzag order."""
    rows, columns, _ = blocks.shape
    frame = bytes([bits]) + (8 * rows).to_bytes(2) + (8 * columns).to_bytes(2) + b"\1\1\x11\0"
    file = b"\xff\xd8" + segment(0xDB, bytes([0, *[4] * 64])) + segment(0xC2 if progressive else 0xC1, frame)
    file += _table(0) + _table(1) + segment(0xDD, interval.to_bytes(2))
    blocks, paddings, interval = blocks.reshape(-1, 64), itertools.cycle(paddings), interval or rows * columns
    for first, last in [(0, 0), (1, 63)] if progressive else [(0, 63)]:
        file += segment(0xDA, bytes([1, 1, 0, first, last, 0]))
        for index, start in enumerate(range(0, len(blocks), interval)):
            data = _scan_bits(blocks[start : start + interval], first, last, longest_run)
            data += (8 * next(paddings))[: -len(data) % 8]
            file += bytes([0xFF, 0xD0 + (index - 1) % 8]) * (index > 0)
            file += int(data, 2).to_bytes(len(data) // 8).replace(b"\xff", b"\xff\0")
    return file + END


def coefficients(rows=9, columns=11, busy=0.7, size=4):
    rng = np.random.default_rng(0)
    values = rng.laplace(0, size / (1 + np.arange(64) / 2), (rows, columns, 64))
    return np.rint(values * (rng.random((rows, columns, 1)) < busy)).astype(np.int16)


def _before_scan(file, extra):
    at = file.index(b"\xff\xda")
    return file[:at] + extra + file[at:]


def modelled():
    """By name. Each is made smaller, with no warning."""
    plain, blocks = saved(), coefficients()
    thumbnail = segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0" + bytes(6) + saved((48, 40), quality=90))
    return {
        "baseline": plain,
        "full-chroma": saved(subsampling=0, quality=97),
        "half-chroma": saved(subsampling=1, optimize=True),
        "progressive": saved(progressive=True, quality=90),
        "progressive-restarts": saved(progressive=True, restart_marker_blocks=3),
        "grey": saved(mode="L"),
        "rgb": saved(keep_rgb=True),
        "cmyk": saved(mode="CMYK"),
        "restarts": saved(restart_marker_rows=1),
        "zero-padding": written(blocks, interval=5, paddings=["0"]),
        "mixed-padding": written(blocks, interval=2, paddings=["0", "1", "01", "10"]),
        "runs-split-early": written(coefficients(busy=0.2), progressive=True, longest_run=3),
        "twelve-bits": written(coefficients(size=900), bits=12),
        "spare-tables": _before_scan(written(blocks), _table(0) + segment(0xDB, bytes([3, *[9] * 64])) * 2),
        "fill-bytes": _before_scan(plain, b"\xff" * 5)[:-2] + b"\xff\xff" + END,
        "no-end-marker": plain[:-2],
        "cut-off": plain[:-150],
        "thumbnail": plain[:2] + thumbnail + plain[2:],
        "gain-map": plain + saved(mode="L"),
        "bands": written(coefficients(130, 2)),
    }


def stored():
    """By name, with a part of the warning. The first two only claim their coding."""
    plain = saved()
    return {
        "arithmetic": (plain.replace(b"\xff\xc0", b"\xff\xc9", 1), "arithmetic-coded"),
        "lossless": (plain.replace(b"\xff\xc0", b"\xff\xc3", 1), "lossless"),
        "no-picture": (b"\xff\xd8", "damaged"),
        "no-tables": (plain.replace(b"\xff\xc4", b"\xff\xfe"), "damaged"),
    }
