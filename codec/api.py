"""The public functions, and the checks on their arguments.

NumPy is imported where it is first needed, so that `import isthmus` stays quick.
"""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeGuard, cast

from PIL import Image

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format import container, cost, decoding, encoding, jpeg
from isthmus.format.limits import MAX_PIXELS, check_dimensions
from isthmus.format.metadata import digest_of
from isthmus.format.models import EXACT_TUNES, TUNES, Model, default_model, resolve_model, shipped_name
from isthmus.format.reversible import restored_pieces
from isthmus.format.settings import Settings, settings_for
from isthmus.system.machine import thread_count
from isthmus.system.options import parse_size, positive

if TYPE_CHECKING:
    import numpy as np

    from isthmus.pictures.intake import Picture, Source
    from isthmus.reversible.storing import Storing

Stored = bytes | bytearray | memoryview | str | os.PathLike[str] | BinaryIO

_MAX_TARGET_SIZE = 1 << 50  # far beyond any file, and exact as a float


@dataclass(frozen=True)
class Info:
    """What a `.isth` file says about itself. Sizes are in bytes."""

    version: int
    width: int
    height: int
    channels: int  # 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA
    bit_depth: int
    has_alpha: bool
    model_id: str  # empty if the coding has no model
    model_name: str | None  # None unless the model is a shipped one
    size: int
    icc_size: int  # this and the next two: once unpacked, and 0 if there is none
    exif_size: int
    xmp_size: int
    prefix_sizes: dict[int, int]  # for each scale, how much of the file `partial=True` needs
    coding: str = "photo"  # or "graphics"; "jpeg" or "reversible" for a file that is stored whole
    lossless: bool = False  # the samples that were coded come back exactly
    max_error: int | None = None  # no sample is further off than this; None if nothing is promised
    original: bool = False  # `restore` gives the very file that was compressed
    has_picture: bool = True  # False for a reversible file with nothing to show; its sides are then 0
    original_size: int | None = None  # of what `restore` gives, if the coding is "reversible"
    gain_map_size: int = 0  # of the HDR gain map; 0 if there is none, or if it lies inside a stored JPEG


def compress(
    image: Source,
    *,
    quality: float = 75,
    tune: str = "perceptual",
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    target_size: int | str | None = None,
    strip: bool = False,
    max_pixels: int = MAX_PIXELS,
    lossless: bool = False,
    max_error: int | None = None,
    coding: str = "auto",
    drop_hidden: bool = False,
    target_score: float | None = None,
    texture: bool = True,
    max_memory: int | str | None = None,
    reversible: bool = False,
    keep_depth: bool = False,
) -> bytes:
    """Compress a PIL image, anything with `__array__`, a path, a file's bytes or an open binary file.

    quality: 0 to 100. From 30 to 90 it is about the SSIMULACRA 2 score of a photograph.
    tune: "perceptual" or "psnr"; it picks a shipped model, unless `model` is given.
    model: a Model, a model file's path or a shipped model's name.
    threads: all available cores by default. The bytes do not depend on it.
    target_size: a budget such as 20000 or "200k", in place of `quality`.
    target_score: in place of `quality`, make the smallest file whose SSIMULACRA 2 score is at least this.
    strip: leave out EXIF, XMP, IPTC and comments. Colour and orientation stay right.
    max_pixels: a larger picture is refused before it is decoded.
    lossless: keep every sample exactly, those under alpha 0 included, with up to 16 bits. A JPEG file is
        kept byte for byte, for `restore`.
    max_error: as `lossless`, but each sample may be off by this much. Either replaces `quality`.
    coding: "photo" or "graphics"; "auto" chooses. Naming a model or tune="psnr" means "photo".
    drop_hidden: let the encoder choose the colours under alpha 0, which makes the file smaller.
    texture: let a lossy photograph's model add synthetic grain, if it has any.
    max_memory: such as 500_000_000 or "500M". Work that needs more is a LimitError, before it starts.
    reversible: keep a file of any kind byte for byte, for `restore`. The pictures that are found in it are
        coded exactly, and one that is over `max_pixels` is kept as plain bytes.
    keep_depth: keep 9 to 16 bits a sample, and HDR, in a lossy file. Without it they are reduced to 8 bits.

    Bad input raises IsthmusError, and a path that cannot be read raises OSError. Whatever is dropped or
    changed on the way in is reported as an IsthmusWarning.
    """
    return Compression(
        quality=quality,
        tune=tune,
        model=model,
        threads=threads,
        target_size=target_size,
        strip=strip,
        max_pixels=max_pixels,
        lossless=lossless,
        max_error=max_error,
        coding=coding,
        drop_hidden=drop_hidden,
        target_score=target_score,
        texture=texture,
        max_memory=max_memory,
        reversible=reversible,
        keep_depth=keep_depth,
    ).run(image)


def compress_to(
    source: Stored,
    output: BinaryIO,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    max_pixels: int = MAX_PIXELS,
    max_memory: int | str | None = None,
) -> None:
    """Write what `compress(source, reversible=True)` returns, with memory for one piece of it at a time.

    Nothing is written until every piece has been restored and compared.
    """
    compression = Compression(
        reversible=True, model=model, threads=threads, max_pixels=max_pixels, max_memory=max_memory
    )
    with compression.storing(source) as storing:
        storing.write(output)


class Compression:
    """The options of `compress`, checked. It says what they would do with a picture, and does it."""

    def __init__(
        self,
        *,
        quality: float = 75,
        tune: str = "perceptual",
        model: Model | str | os.PathLike[str] | None = None,
        threads: int | None = None,
        target_size: int | str | None = None,
        strip: bool = False,
        max_pixels: int = MAX_PIXELS,
        lossless: bool = False,
        max_error: int | None = None,
        coding: str = "auto",
        drop_hidden: bool = False,
        target_score: float | None = None,
        texture: bool = True,
        max_memory: int | str | None = None,
        reversible: bool = False,
        keep_depth: bool = False,
    ) -> None:
        self.quality = round(100 * _up_to_100("quality", quality)) / 100
        if tune not in TUNES:
            raise OptionError(f"tune must be {' or '.join(TUNES)}, not {tune!r}")
        if isinstance(target_size, str):
            target_size = parse_size(target_size)
        self.budget = (
            None if target_size is None else min(positive("target_size", target_size), _MAX_TARGET_SIZE)
        )
        self.settings = settings_for(
            thread_count(threads), max_pixels, texture=texture, max_memory=max_memory
        )
        self.bound = _error_bound(lossless, max_error)
        self.target_score = None if target_score is None else _up_to_100("target_score", target_score)
        if target_score is not None and (self.budget is not None or self.bound is not None):
            raise OptionError("target_score cannot go with target_size, lossless or max_error")
        if coding not in encoding.CODINGS:
            raise OptionError(f"coding must be auto, photo or graphics, not {coding!r}")
        is_photo = model is not None or tune != "perceptual"
        if is_photo and coding == "graphics":
            raise OptionError("the graphics coding takes no model or tune")
        self.coding = "photo" if is_photo else coding
        self.tune = tune if self.bound is None else "lossless"
        self.given = None if model is None else resolve_model(model)
        self.strip, self.drop_hidden = bool(strip), bool(drop_hidden)
        if reversible not in (False, True):
            raise OptionError(f"reversible must be True or False, not {reversible!r}")
        self.reversible = bool(reversible)
        if keep_depth not in (False, True):
            raise OptionError(f"keep_depth must be True or False, not {keep_depth!r}")
        self.keep_depth = bool(keep_depth)
        if reversible:
            self._check_reversible(coding)

    def _check_reversible(self, coding: str) -> None:
        changes = {
            "strip": self.strip,
            "max_error": self.bound,
            "target_size": self.budget is not None,
            "target_score": self.target_score is not None,
            "drop_hidden": self.drop_hidden,
            "coding": coding != "auto",
            "a lossy model": self.given and self.given.tune not in EXACT_TUNES,
        }
        for name, is_given in changes.items():
            if is_given:
                raise OptionError(f"reversible keeps the file byte for byte, so it cannot go with {name}")

    @contextlib.contextmanager
    def storing(self, source: object) -> Iterator[Storing]:
        """For `reversible`."""
        from isthmus.reversible import original, storing

        with original.opened(source) as opened:
            yield storing.Storing(opened, self.given, self.settings)

    def stores_jpeg(self, source: object) -> TypeGuard[bytes]:
        """A JPEG's own coefficients take less room than its pixels do within any useful bound."""
        keeps_file = self.bound == 0 or (self.bound is not None and self.coding == "auto")
        return keeps_file and isinstance(source, bytes) and source.startswith(jpeg.START)

    def measure(self, image: Source) -> cost.Shape:
        """With nothing decoded. Where a header does not settle the channels or depth, they are the most."""
        import numpy as np

        from isthmus.pictures import intake

        if self.reversible:  # Any file will do, and `memory` looks at its pieces.
            return cost.Shape(1, 1, 1, 255)
        source = intake.load(image)
        channels, maximum = 4, 65535
        if self.stores_jpeg(source):
            width, height = jpeg.measure(source)
        elif isinstance(source, bytes):
            return intake.measure(source, self.settings.max_pixels)
        elif isinstance(source, Image.Image):
            width, height = source.size
        else:
            array = np.asarray(source)
            height, width, channels, *_ = (*array.shape, 1, 1, 1)
            channels, maximum = min(max(channels, 1), 4), 255 if array.itemsize == 1 else 65535
        check_dimensions(width, height, self.settings.max_pixels)
        return cost.Shape(max(width, 1), max(height, 1), channels, maximum)

    def memory(self, image: Source, shape: cost.Shape | None = None) -> int:
        """`shape` saves measuring the picture again."""
        from isthmus.pictures import intake

        if self.reversible:
            with self.storing(image) as storing:
                return storing.memory()
        source = intake.load(image)
        return self._memory(source, shape or self.measure(source), self.settings)

    def _memory(self, source: object, shape: cost.Shape, settings: Settings) -> int:
        if self.stores_jpeg(source):
            return cost.to_store_jpeg(source, settings)
        needed = cost.to_encode(
            shape,
            self._model(),
            settings,
            coding=self.coding,
            max_error=self.bound,
            drop_hidden=self.drop_hidden,
            keep_depth=self.keep_depth,
        )
        if self.bound is None and _may_hold_gain_map(source):
            needed += cost.for_gain_map(shape)
        needed += cost.for_metadata(_bytes_beside_pixels(source))
        return needed if self.target_score is None else needed + cost.to_score(shape)

    def _model(self) -> Model | None:
        return None if self.coding == "graphics" else _model_for(self.tune, self.given)

    def _coded_gain_map(self, picture: Picture, model: Model | None) -> bytes:
        from isthmus.pictures.gain_map import stored

        if not picture.gain_map:
            return b""
        quality = self.quality if self.target_score is None else self.target_score
        return stored.encode(picture.gain_map, model, quality, self.budget, self.settings)

    def run(self, image: Source) -> bytes:
        from isthmus.pictures import eight_bits, intake, stored_jpeg

        settings, bound, budget, coding = self.settings, self.bound, self.budget, self.coding
        if self.reversible:
            with self.storing(image) as storing:
                return storing.to_bytes()
        source = intake.load(image)
        if settings.max_memory:  # The library takes as many threads as fit.
            cost.check(self._memory(source, self.measure(source), settings._replace(threads=1)), settings)
        if self.stores_jpeg(source):
            data = stored_jpeg.store(source, _model_for("jpeg", self.given), self.strip, settings)
            return _within(budget, data, 0)
        model = self._model()
        picture = intake.read(
            source,
            max_pixels=settings.max_pixels,
            strip=self.strip,
            exact=bound is not None,
            keep_depth=self.keep_depth,
            keep_gain_map=bound is None,
        )
        digest = digest_of(source) if isinstance(source, bytes) else b""
        del source
        encoder = encoding.Encoder(
            picture.samples,
            replace(picture.metadata, digest=digest, gain_map=self._coded_gain_map(picture, model)),
            maximum=picture.maximum,
            palette=picture.palette,
            drop_hidden=self.drop_hidden,
            is_linear=picture.is_linear,
            settings=settings,
        )
        shown = eight_bits.viewer(picture.maximum, picture.metadata) if picture.maximum > 255 else None
        del picture
        if self.target_score is not None:
            return encoder.encode_to_score(model, self.target_score, coding, shown)
        if budget is not None and bound is None:
            return encoder.encode_to_size(model, budget, coding)
        return _within(
            budget, encoder.encode(model, coding=coding, quality=self.quality, max_error=bound), bound
        )


def decompress(
    data: Stored,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    scale: int = 1,
    partial: bool = False,
    max_pixels: int = MAX_PIXELS,
    texture: bool = True,
    max_memory: int | str | None = None,
) -> Image.Image:
    """Decompress a `.isth` file to an L, LA, RGB or RGBA image, with its metadata in `info`.

    data: the file's bytes, its path, or an open binary file.
    model: needed only for a file made with a model that is not shipped.
    threads: all available cores by default. The pixels do not depend on it.
    scale: 2, 4, 8, 16 or 32 divides each side, rounding up, and decodes only the coarse levels.
    partial: accept the first part of a file. If it does not reach `scale`, the result is the largest
        picture that it does reach, with an IsthmusWarning.
    max_pixels: a file that declares a larger picture is refused, at any scale.
    texture: False leaves out the synthetic grain that a lossy photograph may have.
    max_memory: such as 500_000_000 or "500M". Work that needs more is a LimitError, before it starts.

    Bad input raises IsthmusError, and a path that cannot be read raises OSError.
    """
    settings = settings_for(thread_count(threads), max_pixels, texture=texture, max_memory=max_memory)
    return _decode(data, model, scale, partial, settings, eight_bits=True).to_image()


def decompress_array(
    data: Stored,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    scale: int = 1,
    partial: bool = False,
    max_pixels: int = MAX_PIXELS,
    texture: bool = True,
    max_memory: int | str | None = None,
) -> np.ndarray:
    """As `decompress`, but the samples alone: [height, width] for grey, or else [height, width, channels]."""
    settings = settings_for(thread_count(threads), max_pixels, texture=texture, max_memory=max_memory)
    return _decode(data, model, scale, partial, settings, eight_bits=False).to_array()


def restore(
    data: Stored,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    max_pixels: int = MAX_PIXELS,
    max_memory: int | str | None = None,
) -> bytes:
    """The file that was compressed with `reversible=True`, or the JPEG with `lossless=True`, byte for byte.

    Any other file is an OptionError. The arguments are those of `decompress`.
    """
    settings = settings_for(thread_count(threads), max_pixels, max_memory=max_memory)
    file = container.File(_file_bytes(data), settings=settings)
    return decoding.restore(file, None if model is None else resolve_model(model))


def restore_pieces(
    data: Stored,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    max_pixels: int = MAX_PIXELS,
    max_memory: int | str | None = None,
) -> Iterator[bytes]:
    """What `restore` returns, in parts. It reads `data` as it goes, with memory for one part at a time.

    Each part has been checked. Damage raises IsthmusError when it is reached, so the original is known to be
    whole only once the iterator has ended.
    """
    settings = settings_for(thread_count(threads), max_pixels, max_memory=max_memory)
    given = None if model is None else resolve_model(model)
    with contextlib.ExitStack() as stack:
        file: Any = data
        if isinstance(data, str | os.PathLike):
            file = stack.enter_context(Path(data).open("rb"))
        elif not (hasattr(file, "read") and isinstance(file.read(0), bytes)):
            file = io.BytesIO(_file_bytes(data))
        yield from restored_pieces(file.read, given, settings)


def memory_to_compress(image: Source, **options: Any) -> int:
    """The most bytes of memory that `compress` takes with these arguments. It decodes nothing."""
    return Compression(**options).memory(image)


def memory_to_decompress(
    data: Stored,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    scale: int = 1,
    partial: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> int:
    """The most bytes of memory that `decompress` or `decompress_array` takes with these arguments."""
    scale = _checked_scale(scale)
    settings = settings_for(thread_count(threads), max_pixels)
    file = container.File(_file_bytes(data), partial=partial, settings=settings)
    return cost.to_decode(file, None if model is None else resolve_model(model), scale)


def memory_to_restore(data: Stored, *, threads: int | None = None, max_pixels: int = MAX_PIXELS) -> int:
    """The most bytes of memory that `restore` takes with these arguments."""
    settings = settings_for(thread_count(threads), max_pixels)
    return cost.to_restore(container.File(_file_bytes(data), settings=settings))


def info(data: Stored) -> Info:
    """Describe a `.isth` file. It verifies the checksums, and loads no model."""
    file = container.File(_file_bytes(data))
    header = file.header
    return Info(
        version=container.VERSION,
        width=header.width if header.has_picture else 0,
        height=header.height if header.has_picture else 0,
        channels=header.channels,
        bit_depth=header.maximum.bit_length(),
        has_alpha=header.has_alpha,
        model_id=header.model_id,
        model_name=shipped_name(header.model_id),
        size=header.size,
        icc_size=file.icc_size,
        exif_size=file.exif_size,
        xmp_size=file.xmp_size,
        gain_map_size=file.gain_map_size,
        prefix_sizes=header.prefix_sizes,
        coding=header.coding,
        lossless=header.max_error == 0,
        max_error=header.max_error,
        original=header.is_original,
        has_picture=header.has_picture,
        original_size=file.restored_size() if header.coding == "reversible" else None,
    )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read and check a model file, or a shipped model by name, to pass as `model=` many times.

    Raises ModelError.
    """
    return resolve_model(path)


def _model_for(tune: str, given: Model | None) -> Model:
    """A folder holds JPEGs and other pictures, so either exact coding's model leaves the other's default."""
    return given if given and {given.tune, tune} != {"jpeg", "lossless"} else default_model(tune)


def _may_hold_gain_map(source: object) -> bool:
    from isthmus.pictures.intake import ultra_hdr

    if isinstance(source, Image.Image):  # Intake reads its file, if that is still open.
        return "mp" in source.info
    return isinstance(source, bytes) and ultra_hdr.may_hold_gain_map(source)


def _bytes_beside_pixels(source: object) -> int:
    """At most. Any of a file may be metadata."""
    if isinstance(source, bytes):
        return len(source)
    values = source.info.values() if isinstance(source, Image.Image) else ()
    return sum(len(value) for value in values if isinstance(value, bytes | str))


def _within(budget: int | None, data: bytes, bound: int | None) -> bytes:
    if budget is not None and len(data) > budget:
        raise OptionError(
            f"the target size of {budget:,} bytes cannot be met with errors of at most {bound}: "
            f"the smallest size possible is {len(data)} bytes"
        )
    return data


def _up_to_100(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= cast(float, value) <= 100:
        raise OptionError(f"{name} must be a number from 0 to 100, not {value!r}")
    return float(value)


def _error_bound(lossless: bool, max_error: int | None) -> int | None:
    if not isinstance(lossless, int) or lossless not in (0, 1):
        raise OptionError(f"lossless must be True or False, not {lossless!r}")
    if max_error is None:
        return 0 if lossless else None
    if (
        isinstance(max_error, bool)
        or not isinstance(max_error, Integral)
        or not 0 <= cast(int, max_error) <= _core.MAX_ERROR
    ):
        raise OptionError(f"max_error must be a whole number from 0 to {_core.MAX_ERROR}, not {max_error!r}")
    if lossless and max_error:
        raise OptionError(f"lossless allows no error, so it cannot go with a max_error of {max_error}")
    return int(max_error)


def _checked_scale(scale: int) -> int:
    if positive("scale", scale) not in container.SCALES:
        raise OptionError(f"scale must be 1, 2, 4, 8, 16 or 32, not {scale}")
    return int(scale)


def _decode(
    data: Stored,
    model: Model | str | os.PathLike[str] | None,
    scale: int,
    partial: bool,
    settings: Settings,
    *,
    eight_bits: bool,
) -> decoding.Decoded:
    from isthmus.pictures import delivery

    scale = _checked_scale(scale)
    file = container.File(_file_bytes(data), partial=partial, settings=settings)
    given = None if model is None else resolve_model(model)
    cost.check_decoding(file, given, scale)
    return delivery.decode(file, given, scale, eight_bits=eight_bits)


def _file_bytes(data: object) -> bytes:
    if isinstance(data, bytes):
        return data
    if isinstance(data, str | os.PathLike):
        with Path(data).open("rb") as file:
            return _file_bytes(file)
    with contextlib.suppress(TypeError):  # before `read`, since a memory map has both and may be read again
        return memoryview(data).tobytes()  # type: ignore[arg-type]
    if not hasattr(data, "read") or not isinstance(data.read(0), bytes):
        raise OptionError(
            f"data must be the bytes of a .isth file, its path or a binary file, not {type(data).__name__}"
        )
    start = data.read(container.MAX_HEADER_BYTES)
    if len(start) == container.MAX_HEADER_BYTES:
        container.read_header(start)  # A large file of another kind is refused unread.
    return start + data.read()
