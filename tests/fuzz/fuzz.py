"""A seeded mutation fuzzer for the `.isth` and model-file readers. `tests/fuzz/run` adds ASan and UBSan.

Checksums are repaired after each mutation, so that the input gets past them. Any outcome but a picture of
the declared size or an IsthmusError is a finding: add it to test_fuzz.py.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import os
import random
import time
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from safetensors.numpy import save

import isthmus
from isthmus import _core, engine
from isthmus.engine import model_file, pyramid
from isthmus.engine.model import ENCODER_ONLY, digest
from isthmus.format import container

MAX_PIXELS = 300_000
ODD_VALUES = [0, 1, -1, 2, 8, 9, 47, 48, 64, 255, 2**15, 2**31, -(2**31), 2**70, 0.5, None, True, "", [], {}]


def seed_files():
    with Image.open(Path(__file__).parents[2] / "docs/sample.png") as photo:
        small = photo.crop((200, 100, 261, 145))
        wide = photo.resize((1400, 160)).convert("L")  # several streams
    clear = small.copy()
    clear.putalpha(small.getchannel("R"))
    clear.info = {"exif": b"II*\0\10\0\0\0\0\0", "xmp": b"<x/>" * 50, "dpi": (72, 72), "gamma": 0.5}
    pictures = [small, small.convert("L"), small.crop((0, 0, 1, 9)), clear, clear.convert("LA")]
    files = [isthmus.compress(picture, quality=quality) for picture in pictures for quality in (10, 100)]
    return [*files, isthmus.compress(wide, quality=30)]


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        at, length = rng.randrange(len(data) + 1) >> rng.choice((0, 0, 4)), rng.choice((1, 1, 3, 400))
        filler = rng.choice((rng.randbytes(length), b"\0" * length, b"\xff" * length, b""))
        data[at : at + rng.choice((0, length, length, len(data)))] = filler
    return bytes(data)


def mutated_file(rng, data):
    contents = container.read(data)
    header, segments = contents.layout.header, list(map(bytes, contents.segments))
    chunks = [container.Chunk(kind, 0, bytes(payload)) for kind, payload in contents.chunks.items()]
    way = rng.randrange(5)
    if way == 0:
        field, values = rng.choice(
            [("step", range(4096)), ("channels", range(1, 5)), ("neutral", range(2))]
            + [(side, [*range(70), 4000, 2**18, 2**31]) for side in ("width", "height")]
        )
        header = dataclasses.replace(header, **{field: rng.choice(values)})
    elif way == 1 and chunks:
        kind, _, payload = chunks.pop(rng.randrange(len(chunks)))
        chunks.append(
            container.Chunk(rng.choice((kind, rng.randrange(32))), rng.randrange(7), mutated(rng, payload))
        )
    elif way == 2:
        end = contents.layout.parts[0].start - 2
        start = data[:5] + mutated(rng, data[5:end])
        return start + container._short_check(start) + data[end + 2 :]
    else:
        index = rng.randrange(len(segments))
        segments[index] = mutated(rng, segments[index])
    return container.write(header, segments, chunks)


def mutate_json(rng, node, names):
    """Changes one place, most often a deep one."""
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        mutate_json(rng, node[key], names)
    elif rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice(names if isinstance(node[key], str) and rng.random() < 0.8 else ODD_VALUES)


def mutated_model(rng, model):
    tensors, way = dict(model.tensors), rng.randrange(5)
    names = sorted(tensors)
    if way < 2:
        name = rng.choice(("decoder", "decoder", "encoder/description"))
        description = json.loads(tensors[name].tobytes())
        layers = [layer for layers in model.program.levels for layer in layers]
        words = rng.choice((names, [layer.output for layer in layers], [layer.op for layer in layers]))
        mutate_json(rng, description, words)
        tensors[name] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    elif way == 2:
        name = rng.choice(names)
        tensor = tensors[name]
        tensors[name] = rng.choice(
            (tensor[1:], tensor.ravel(), tensor.T.copy(), tensor.astype("f"), tensor[:0])
        )
    elif way == 3:
        for name in rng.sample(
            rng.choice((names, [name for name in names if "tables/" in name])), rng.choice((1, 4))
        ):
            size = tensors[name].itemsize
            extreme = (bytes(size - 1) + b"\x80", b"\xff" * (size - 1) + b"\x7f")
            data = rng.choice((rng.randbytes(tensors[name].nbytes), rng.choice(extreme) * tensors[name].size))
            tensors[name] = np.frombuffer(data, tensors[name].dtype).reshape(tensors[name].shape)
    decoder = [name for name in names if not name.startswith(ENCODER_ONLY)]
    label = {"version": 1, "id": digest(tensors, decoder), "checksum": digest(tensors, names)}
    data = save(tensors, {"isthmus-model": json.dumps(label)})
    return mutated(rng, data) if way == 4 else data


def try_file(rng, files):
    data = mutated_file(rng, rng.choice(files))
    scale, partial = rng.choice((1, 1, 1, *engine.SCALES)), rng.random() < 0.2
    data = data[: rng.randrange(len(data) + 1)] if partial else data
    # Without the streams' end check, wild values flow on through every later level.
    with mock.patch.object(pyramid, "_check_ending") if rng.random() < 0.6 else contextlib.nullcontext():
        image = isthmus.decompress(data, scale=scale, partial=partial, max_pixels=MAX_PIXELS, threads=2)
    if not partial:
        info = isthmus.info(data)
        assert image.size == (-(-info.width // scale), -(-info.height // scale))


def try_model(rng, files):
    model = model_file.parse_model(mutated_model(rng, engine.default_model("psnr")), Path("fuzzed"))
    shape = rng.randrange(1, 40), rng.randrange(1, 40), 3
    pixels = np.frombuffer(rng.randbytes(int(np.prod(shape))), np.uint8).reshape(shape)
    data = isthmus.compress(pixels, quality=rng.choice((0, 75, 100)), model=model)
    try:
        assert isthmus.decompress(data, model=model).size == (shape[1], shape[0])
    except isthmus.IsthmusError as error:
        raise AssertionError("a model that loads must read its own files") from error


def fuzz(cases):
    files, outcomes = seed_files(), Counter()
    for case in cases:
        rng = random.Random(case)
        target = try_model if case % 3 == 0 else try_file
        # Sanitised, the portable kernels are too slow for any but the models' tiny pictures.
        kernels = rng.choice(_core.kernel_sets()) if target is try_model else _core.kernel_sets()[-1]
        with (
            warnings.catch_warnings(),
            mock.patch.dict(os.environ, ISTHMUS_SIMD=kernels),
        ):
            warnings.simplefilter("ignore", isthmus.IsthmusWarning)
            try:
                target(rng, files)
                outcomes[target.__name__, "decoded"] += 1
            except isthmus.IsthmusError as error:
                outcomes[target.__name__, type(error).__name__] += 1
            except Exception as error:
                error.add_note(f"found by case {case}")
                raise
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first case; each is its own seed")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--verbose", action="store_true", help="print each case, to find one that crashes")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds

    def cases():
        for case in itertools.takewhile(
            lambda _: time.monotonic() < deadline, itertools.count(arguments.first)
        ):
            if arguments.verbose:
                print(case, flush=True)
            yield case

    for outcome, count in sorted(fuzz(cases()).items()):
        print(count, *outcome)
