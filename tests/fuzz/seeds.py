"""Usage: PYTHONPATH=tests/engine python tests/fuzz/seeds.py FOLDER

Writes each fuzzer's starting inputs to FOLDER/NAME, and what else the fuzzers read.
"""

import io
import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import odd_jpegs
import odd_originals
from PIL import Image
from reference_container import Chunk, Kind, rewritten, varint

import isthmus
from isthmus.models.model_file import description, serialise, tensors_of
from isthmus.reversible import finding, original

CONFORMANCE = Path(__file__).parents[1] / "conformance"
ROOM = 8192  # for a description


def small_model():
    """Every operation, and widths that fill no tile. Its names are short, so that mutations swap them."""
    rng = np.random.default_rng(0)
    released = tensors_of(isthmus.load_model("psnr-1"))
    tensors = {name: x for name, x in released.items() if name.startswith(("tables/", "encoder/", "colour"))}
    tensors["tables/layout"] = np.tile(np.array([4, -1], np.int32), (152, 1))
    del tensors["tables/cdfs"]
    tensors["tables/counts"] = np.tile(np.array([0, 9000, 47000, 9000, 536], np.uint16), 152)

    def conv(output, source, size, inputs, outputs, **more):
        name = f"{size}.{inputs}.{outputs}"
        tensors[name] = 2 * rng.integers(-2000, 2000, (size, size, inputs, outputs), np.int16)
        tensors[f"{outputs}"] = rng.integers(-(2**20), 2**20, outputs, np.int32)
        return {
            "op": "conv",
            "output": output,
            "inputs": [source],
            "kernels": [name],
            "bias": f"{outputs}",
        } | more

    def code(output, slots):
        return {"op": "code", "output": output, "inputs": ["h"], "slots": slots, "shift": 1}

    conv("", "", 1, 4, 16)
    contrast = {"op": "contrast", "output": "c", "shift": 2}
    upsample = {"op": "upsample", "output": "u", "inputs": ["parent"], "kernels": ["1.4.16"]}
    adjust = [conv("d", "state", 1, 4, 48), {"op": "adjust", "inputs": ["d"]}]
    passes = [conv("h", "s", 1, 4, 57), code("p", [*range(12, 48, 2)]), code("q", [*range(13, 48, 2)])]
    level = [contrast, {"op": "slopes", "output": "s", "inputs": ["c"]}, *passes]
    coarse = [*level, conv("state", "q", 1, 36, 4), *adjust]
    fine = [upsample, *level, conv("state", "p", 3, 36, 4, add="u", relu=True), *adjust]
    post_filter = [
        upsample,
        {"op": "tone", "output": "t"},
        conv("e", "t", 3, 4, 12),
        {"op": "emit", "inputs": ["e"]},
    ]
    analysis = [{"op": "details", "output": "x"}, conv("state", "x", 1, 36, 4), *adjust]
    decoder = json.loads(released["decoder"].tobytes())
    texture = [
        *({"op": op, "output": op[0]} for op in ("luma", "hints", "noise")),
        conv("g", "h", 3, 6, 32),
        {"op": "product", "output": "p", "inputs": ["g", "n"]},
        conv("d", "p", 3, 32, 16, add="l"),
        {"op": "draw", "inputs": ["d"]},
    ]
    tensors["3.32.16"] = (tensors["3.32.16"] // 32).astype(np.int8)
    tensors["3.32.16/scales"] = np.full(16, 32, np.int16)
    decoder |= {
        "levels": [fine, *[coarse] * 4],
        "post_filter": post_filter,
        "texture": texture,
        "skips": True,
    }
    tensors["encoder/description"] = description(analysis=[analysis] * 5, tune="psnr")
    return tensors | {"decoder": description(**decoder)}


def models(folder):
    tensors = small_model()
    text = tensors["decoder"].tobytes()
    template = serialise(tensors | {"decoder": np.frombuffer(text.ljust(ROOM), np.uint8)})
    isthmus.Model(template, "template")  # or the fuzzer would start from nothing that opens
    (folder / "template.safetensors").write_bytes(template)
    (folder / "sample.jpg").write_bytes(odd_jpegs.saved((40, 24), quality=90))
    exact = [isthmus.load_model(name).data for name in ("lossless-1", "jpeg-1")]
    return [
        text,
        serialise(tensors),
        serialise({"decoder": description(), "é\U0001f600": np.zeros(2)}),
        *exact,
    ]


def files(folder):
    return [path.read_bytes() for path in sorted(CONFORMANCE.rglob("*.isth")) if path.stat().st_size < 6000]


def slopes(width, height, channels):
    """Nearly flat, so that a large one makes a small file."""
    rows = np.arange(height)[:, None, None] * 200 // height + 9 * np.arange(channels)
    return np.broadcast_to(rows, (height, width, channels)).astype(np.uint8)


def small_files(folder):
    """With the smallest that have two tiles of the lossless coding, and two bands of the JPEG coding."""
    tall = io.BytesIO()
    Image.fromarray(slopes(4, 1024, 3)).save(tall, "JPEG")
    return [
        *files(folder),
        isthmus.compress(slopes(1030, 3, 3), lossless=True, coding="photo"),
        isthmus.compress(tall.getvalue(), lossless=True),
    ]


def large_files(folder):
    """Two streams of the photo coding, two bands of graphics, and a thumbnail with two bands of alpha."""
    width, height = 1024, 1032
    thumbnail = isthmus.compress(slopes(width, height, 1), coding="photo")
    bands = [zlib.compress(bytes(width * rows), wbits=-zlib.MAX_WBITS) for rows in (1024, 8)]
    alpha = Chunk(Kind.ALPHA, 0, b"".join(b"\2" + varint(len(band)) + band for band in bands))
    return [
        with_choices(isthmus.compress(slopes(448, 448, 3), coding="photo"), 0),
        with_choices(isthmus.compress(slopes(1024, 3072, 1), coding="graphics"), 0),
        with_choices(rewritten(thumbnail, alpha, channels=2), 5),
    ]


def with_choices(file, choices):
    """See fuzzed_decoding.h."""
    return file[:-1] + bytes([choices])


def jpegs(folder):
    return [*odd_jpegs.modelled().values(), *(file for file, _ in odd_jpegs.stored().values())]


def pieces(folder):
    """See fuzz_pieces.c."""
    seeds = []
    for file in odd_originals.everything().values():
        with original.opened(file) as opened:
            for start, size, piece in finding.pieces(opened, orientation=6):
                extra = piece.palette or piece.key or piece.tables
                fields = struct.pack("BBBBBBBB", *(value % 256 for value in piece[:8]))
                role = 0 if piece.palette else 1 if piece.key else 2
                seeds.append(
                    fields + struct.pack(">BH", role, len(extra)) + extra + file[start : start + size]
                )
    return seeds


def reversible_files(folder):
    return [path.read_bytes() for path in sorted((CONFORMANCE / "reversible").glob("*.isth"))]


SEEDS = {"container": files, "decoder": small_files, "threads": large_files, "jpeg": jpegs, "model": models}
SEEDS |= {"pieces": pieces, "restorer": reversible_files}

if __name__ == "__main__":
    root = Path(sys.argv[1])
    for target, make in SEEDS.items():
        (root / target).mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(make(root)):
            (root / target / f"seed-{index}").write_bytes(seed)
