"""Small files of every kind that the reversible coding models, with the oddities that real writers have."""

import io
import random
import struct
import zlib

import numpy as np
import odd_jpegs
import tifffile
from PIL import Image, ImageCms, PngImagePlugin
from raster_cases import photograph, screenshot
from reference_reversible import ADAM7, FIXED_DISTANCES, FIXED_LITERALS, Bits, Block, Text, filtered, packed

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(name, body):
    return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)


def rows_of(samples, bits=8, is_interlaced=False, unused=0):
    """With each filter in turn. `unused` goes into the last byte of each row."""
    text = b""
    for left, top, across, down in ADAM7 if is_interlaced else [(0, 0, 1, 1)]:
        part, above = samples[top::down, left::across], None
        for index, line in enumerate(part if part.size else []):
            row = bytearray(packed(line.ravel(), bits))
            row[-1] |= unused
            text += filtered(index % 5, row, above or bytes(len(row)), max(samples.shape[2] * bits // 8, 1))
            above = row
    return text


def png(
    samples, bits=8, *, deflate=zlib.compress, interlaced=False, unused=0, before=b"", cuts=(), indexed=False
):
    """`deflate` makes the stream from the rows, and `cuts` are where it goes into another chunk."""
    samples = np.atleast_3d(samples)
    height, width, bands = samples.shape
    header = struct.pack(">IIBB2xB", width, height, bits, 3 if indexed else COLOUR_TYPES[bands], interlaced)
    stream = deflate(rows_of(samples, bits, interlaced, unused))
    data = (chunk(b"IDAT", stream[start:stop]) for start, stop in zip((0, *cuts), (*cuts, None), strict=True))
    return b"".join([b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header), before, *data, chunk(b"IEND", b"")])


def with_zlib(level=6, strategy=zlib.Z_DEFAULT_STRATEGY, *, window=15, memory=8, flush_every=1 << 30):
    def deflate(text):
        deflater = zlib.compressobj(level, zlib.DEFLATED, window, memory, strategy)
        parts = (text[at : at + flush_every] for at in range(0, len(text), flush_every))
        flushed = (deflater.compress(part) + deflater.flush(zlib.Z_SYNC_FLUSH) for part in parts)
        return b"".join(flushed) + deflater.flush()

    return deflate


def by_whim(seed):
    """A writer that takes every freedom of fixed and stored blocks at random."""

    def deflate(text):
        rng, bits, known, place = random.Random(seed), Bits(), Text(text), 0
        block = Block(FIXED_LITERALS, FIXED_DISTANCES)
        while place < len(text):
            is_stored = rng.random() < 0.2
            bits.put(0 if is_stored else 2, 3)
            if is_stored:
                stored = text[place : place + rng.randrange(9)]
                bits.fill(rng.getrandbits(-len(bits.bits) % 8))
                bits.put_bytes(struct.pack("<HH", len(stored), 65535 - len(stored)) + stored)
                place += len(stored)
                continue
            distance = 1
            for _ in range(rng.randrange(200)):
                if place == len(text):
                    break
                far = text.find(text[place : place + 3], rng.randint(max(place - 32768, 0), place), place + 2)
                distance = place - far if far >= 0 and rng.random() < 0.8 else distance
                reach = known.reach(place, distance) if 0 < distance <= place else 0
                length = rng.choice([reach, reach, rng.randint(0, reach)])
                if length >= 3:
                    block.put_match(bits, length, distance, rng.random() < 0.5)
                else:
                    bits.put_word(block.literals[text[place]])
                place += length if length >= 3 else 1
            bits.put_word(block.literals[256])
        bits.put(3, 3)
        bits.put_word(block.literals[256])
        bits.fill(rng.getrandbits(-len(bits.bits) % 8))
        return b"\x78\x01" + bits.to_bytes() + zlib.adler32(text).to_bytes(4)

    return deflate


def saved(picture, format, **options):
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, format, **options)
    return file.getvalue()


def turned_png(orientation, size=(9, 6)):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(photograph(*size), "png", exif=exif)


def described_png():
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E] = "A cat. " * 50
    text.add_itxt("XML:com.adobe.xmp", f"<x:xmpmeta>{list(range(90))}</x:xmpmeta>")
    text.add_text("Title", "A cat")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return saved(photograph(8, 8), "png", exif=exif, pnginfo=text, icc_profile=profile, dpi=(144, 144))


def pngs():
    photo, flat, rng = photograph(20, 14), screenshot(48, 24), np.random.default_rng(0)
    grey, deep = photo[..., 1], photo.astype(np.uint16) * 251
    colours = chunk(b"PLTE", bytes(range(30))) + chunk(b"tRNS", b"\0\x80")
    specks = np.pad(rng.random((16, 300)) < 0.05, ((4, 4), (0, 0))).astype(np.uint8) * 255
    frames = [Image.fromarray(photograph(24, 24 + shift)[shift:]) for shift in (0, 5)]
    return {
        "photograph": png(photo),
        "fast": png(flat, deflate=with_zlib(1)),
        "best": png(flat, deflate=with_zlib(9, memory=1), cuts=(40, 80, 80, 120)),
        "runs": png(flat, deflate=with_zlib(strategy=zlib.Z_RLE)),
        "filtered": png(flat, deflate=with_zlib(strategy=zlib.Z_FILTERED, window=9)),
        "huffman": png(photo, deflate=with_zlib(strategy=zlib.Z_HUFFMAN_ONLY, flush_every=400)),
        "stored": png(photo, deflate=with_zlib(0)),
        "whim": png(specks, deflate=by_whim(0)),
        "longest-matches": png(np.zeros((6, 600), np.uint8), deflate=by_whim(2)),
        "interlaced": png(np.dstack([deep, deep[..., 0]])[:9, :11], 16, interlaced=True),
        "grey-alpha": png(photo[..., :2]),
        "unused-bits": png(grey[:, :19] >> 6, 2, unused=3),
        "bilevel": png(grey[:3, :3] >> 7, 1, interlaced=True),
        "palette": png(grey % 12, 4, before=colours, indexed=True),
        "key": png(flat, before=chunk(b"tRNS", flat[0, 0].astype(">u2").tobytes())),
        "grey-key": png(grey >> 4, 4, before=chunk(b"tRNS", bytes([0, grey[0, 0] >> 4]))),
        "surplus": png(photo, deflate=lambda text: zlib.compress(text + b"more") + b"after") + b"trailer",
        "described": described_png(),
        "turned": turned_png(6),
        "animated": saved(frames[0], "png", save_all=True, append_images=frames[1:]),
    }


def planes(count, dtype=np.uint16, size=(24, 16)):
    """[count, height, width] of 12 bits, about zero if they are signed."""
    width, height = size
    samples = np.stack([photograph(width + index, height)[:, index:, index % 3] for index in range(count)])
    return (samples.astype(np.int64) * 16 - 2048 * (np.dtype(dtype).kind == "i")).astype(dtype)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def npy(samples):
    file = io.BytesIO()
    np.save(file, samples)
    return file.getvalue()


def dicom(frames, syntax="1.2.840.10008.1.2.1"):
    """An icon of another size lies before the samples, in a sequence of undefined length."""
    order = ">" if syntax.endswith(".2.2") else "<"

    def element(group, number, kind, value, length=None):
        own = "<" if group == 2 else order
        tag, length = struct.pack(own + "HH", group, number), len(value) if length is None else length
        if not kind or (group != 2 and syntax == "1.2.840.10008.1.2"):
            return tag + struct.pack(own + "I", length) + value
        return tag + kind + struct.pack(own + ("2xI" if kind in (b"OW", b"SQ") else "H"), length) + value

    def described(rows, columns, bits):
        fields = {0x2: 1, 0x10: rows, 0x11: columns, 0x100: bits, 0x103: int(frames.dtype.kind == "i")}
        return b"".join(
            element(0x28, key, b"US", struct.pack(order + "H", value)) for key, value in fields.items()
        )

    icon = element(
        0xFFFE, 0xE000, b"", described(2, 2, 8) + element(0x7FE0, 0x10, b"OW", bytes(4)), 0xFFFFFFFF
    )
    ends = element(0xFFFE, 0xE00D, b"", b"") + element(0xFFFE, 0xE0DD, b"", b"")
    return b"".join(
        [
            bytes(128) + b"DICM",
            element(2, 0x10, b"UI", syntax.encode() + b"\0"),
            described(*frames.shape[1:], 8 * frames.itemsize),
            element(0x88, 0x200, b"SQ", icon + ends, 0xFFFFFFFF),
            element(0x7FE0, 0x10, b"OW", frames.astype(frames.dtype.newbyteorder(order)).tobytes()),
        ]
    )


def samples():
    photo = photograph(31, 20)
    return {
        "stack.tif": tiff(planes(5), imagej=True),
        "signed-big-endian.tif": tiff(planes(1, np.int16, (32, 24))[0], byteorder=">", rowsperstrip=5),
        "planar.tif": tiff(planes(3), photometric="rgb", planarconfig="separate"),
        "bands.tif": tiff(planes(5).transpose(1, 2, 0), photometric="minisblack", planarconfig="contig"),
        "tiled.tif": tiff(photograph(32, 32), tile=(16, 16), bigtiff=True),
        "padded.bmp": saved(photo, "bmp"),
        "alpha.bmp": saved(np.dstack([photo, photo[..., 0]]), "bmp"),
        "two.ppm": saved(photo, "ppm").replace(b"\n", b"\n# a comment\n", 1)
        + saved(planes(1, size=(40, 30))[0], "ppm"),
        "bands.pam": b"P7\nWIDTH 31\nHEIGHT 20\nDEPTH 3\nMAXVAL 255\nENDHDR\n" + photo.tobytes(),
        "wide.npy": npy(planes(2, np.int32) * 301),
        "fortran.npy": npy(np.asfortranarray(planes(1, np.int64, (32, 24))[0])),
        "explicit.dcm": dicom(planes(3, np.int16)),
        "implicit.dcm": dicom(planes(2), "1.2.840.10008.1.2"),
        "big-endian.dcm": dicom(planes(2), "1.2.840.10008.1.2.2"),
    }


def containers():
    jpeg = odd_jpegs.saved((96, 64), quality=95)
    progressive = odd_jpegs.saved((96, 64), quality=95, progressive=True)
    thumbnail = odd_jpegs.segment(0xE1, b"Exif\0\0" + odd_jpegs.saved((8, 8)))
    return {
        "jpegs.pdf": b"%PDF-1.4\nstream\n" + jpeg + b"\nendstream\nstream\n" + progressive + b"\n%%EOF\n",
        "thumbnail.raw": bytes(40) + jpeg[:2] + thumbnail + jpeg[2:] + bytes(40),
        "tables.tif": saved(photograph(128, 96), "tiff", compression="jpeg", quality=95),
        "png.zip": b"PK\3\4" + png(photograph(24, 20)) + b"PK\5\6",
    }


def others():
    bare = png(photograph(20, 14), deflate=with_zlib(window=-15))
    return {
        "empty": b"",
        "text": b"Nothing here is a picture.\n" * 20,
        "noise": random.Random(0).randbytes(300),
        "apple.png": bare[:8] + chunk(b"CgBI", b"P\0 \6") + bare[8:],
    }


def everything():
    return {f"{name}.png": file for name, file in pngs().items()} | samples() | containers() | others()
