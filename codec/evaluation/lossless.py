"""`isthmus eval --lossless`: the sizes of exact files, each of which is decoded and compared."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from PIL import Image

from isthmus import api
from isthmus.errors import IsthmusError, OptionError
from isthmus.evaluation.model_codec import load_model
from isthmus.evaluation.peers import PEERS, JpegXlPeer, PillowPeer
from isthmus.evaluation.pictures import Picture

_PILLOW_PEERS = {"png": ("PNG", {"optimize": True}), "webp": ("WEBP", {"lossless": True})}
PEER_NAMES = (*_PILLOW_PEERS, "jxl")


@dataclass(frozen=True)
class ExactCodec:
    name: str
    encode: Callable[[Image.Image], bytes]
    decode: Callable[[bytes], Image.Image]


def exact_codecs(models: Sequence[str], peers: Sequence[str]) -> list[ExactCodec]:
    """Isthmus as it chooses for itself, then with each of `models`, and then the peers."""
    for source in models:
        if load_model(source).tune != "lossless":
            raise OptionError(
                f"--lossless takes lossless models, and {source} is a {load_model(source).tune} one"
            )
    codecs = [
        ExactCodec(
            f"isthmus {source or ''}".strip(),
            functools.partial(_encode, source),
            functools.partial(_decode, source),
        )
        for source in (None, *dict.fromkeys(models))
    ]
    for name in peers:
        peer = PillowPeer(name, *_PILLOW_PEERS[name], ()) if name in _PILLOW_PEERS else PEERS[name]
        # A distance of 0 is lossless, and 80 is WebP's usual effort.
        setting = 0 if isinstance(peer, JpegXlPeer) else 80
        codecs.append(ExactCodec(name, functools.partial(peer.encode, setting=setting), peer.decode))
    return codecs


def _encode(source: str | None, image: Image.Image) -> bytes:
    return api.compress(image, lossless=True, model=source and load_model(source), threads=1)


def _decode(source: str | None, data: bytes) -> Image.Image:
    return api.decompress(data, model=source and load_model(source), threads=1)


def measure_exact(picture: Picture, codecs: Sequence[ExactCodec]) -> list[tuple[int, float, float]]:
    """For each codec: the bytes, and the processor's seconds each way."""
    original, results = picture.load(), []
    for codec in codecs:
        codec.decode(codec.encode(original.crop((0, 0, 16, 16))))  # loading a model is not coding time
        start = time.process_time()
        data = codec.encode(original)
        encoded = time.process_time()
        decoded = codec.decode(data)
        results.append((len(data), encoded - start, time.process_time() - encoded))
        if decoded.convert("RGB").tobytes() != original.tobytes():
            raise IsthmusError(f"{codec.name} did not give {picture.path} back exactly")
    return results


def summarize_exact(
    pictures: Sequence[Picture],
    codecs: Sequence[ExactCodec],
    rows: Sequence[Sequence[tuple[int, float, float]]],
) -> dict[str, Any]:
    """`rows` are `measure_exact` of each picture. Ratios are of the first codec's sizes to each one's."""
    pixels, summaries = sum(picture.width * picture.height for picture in pictures), {}
    for codec, column in zip(codecs, zip(*rows, strict=True), strict=True):
        sizes, encoding, decoding = zip(*column, strict=True)
        ratios = [row[0][0] / size for row, size in zip(rows, sizes, strict=True)]
        summaries[codec.name] = {
            "bytes": list(sizes),
            "bpp": 8 * sum(sizes) / pixels,
            "ratio": geometric_mean(ratios),
            "worst_ratio": max(ratios),
            "encode_ms_per_megapixel": 1e9 * sum(encoding) / pixels,
            "decode_ms_per_megapixel": 1e9 * sum(decoding) / pixels,
        }
    listed = [{"name": p.name, "width": p.width, "height": p.height} for p in pictures]
    return {"pictures": listed, "lossless": summaries}
