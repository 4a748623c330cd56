"""How a TIFF lays out its samples: the checks on that, and whether Pillow is known to read it rightly."""

from dataclasses import dataclass

from PIL.ExifTags import Base

from isthmus.errors import DamagedFileError, LimitError
from isthmus.format.limits import check_dimensions
from isthmus.pictures.directory import Directory
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK, YCBCR, LAB = 0, 1, 2, 3, 5, 6, 8
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
UNCOMPRESSED, OLD_JPEG, JPEG = 1, 6, 7
COLOURS = {WHITE_IS_ZERO: 1, GREY: 1, RGB: 3, PALETTE: 1, CMYK: 4, YCBCR: 3, LAB: 3}  # channels of each
IMAGE_DEPTH = 32997

_NAMES = {WHITE_IS_ZERO: "white-is-zero grey", GREY: "grey", RGB: "RGB", PALETTE: "palette", CMYK: "CMYK"}
_NAMES |= {YCBCR: "YCbCr", LAB: "Lab", 32803: "raw sensor", 34892: "raw sensor"}
_PREMULTIPLIED, _ALPHAS = 1, (1, 2, 999)  # Corel Draw writes the last.
_MAX_SAMPLES_A_PIXEL = 6  # at the pixel limit
_ORDINARY_TILE_PIXELS = 1 << 22


@dataclass(frozen=True)
class Layout:
    size: tuple[int, int]
    photometric: int
    compression: int
    bits: tuple[int, ...]  # the distinct depths
    kind: int  # of number
    samples: int
    extras: tuple[int, ...]  # what each sample beyond the colours is
    planar: bool
    subsampled: bool
    big_endian: bool
    reversed_bits: bool
    slices: int

    @classmethod
    def of(cls, tags: Directory) -> "Layout":
        compression = tags.get(Base.Compression) or UNCOMPRESSED
        samples = tags.get(Base.SamplesPerPixel) or (3 if compression == OLD_JPEG else 1)
        photometric = tags.get(Base.PhotometricInterpretation)
        if photometric is None:
            photometric = (
                RGB if samples >= 3 else WHITE_IS_ZERO if tags.get(Base.BitsPerSample) in (None, 1) else GREY
            )
        spare = max(samples - COLOURS.get(photometric, samples), 0)
        extras = tags.integers(Base.ExtraSamples, spare) or (
            (2,) if spare == 1 and photometric == RGB else ()
        )
        return cls(
            (tags.get(Base.ImageWidth) or 0, tags.get(Base.ImageLength) or 0),
            photometric,
            compression,
            tuple(sorted(set(tags.integers(Base.BitsPerSample, min(samples, 1 << 16))))) or (1,),
            tags.get(Base.SampleFormat) or UNSIGNED,
            samples,
            extras + (0,) * (min(spare, 1 << 16) - len(extras)),
            planar=samples > 1 and tags.get(Base.PlanarConfiguration) == 2,
            subsampled=photometric == YCBCR and tags.integers(Base.YCbCrSubSampling, 2) != (1, 1),
            big_endian=tags.order == ">",
            reversed_bits=tags.get(Base.FillOrder) == 2,
            slices=tags.get(IMAGE_DEPTH) or 1,
        )

    @property
    def alpha(self) -> int | None:
        """Its place among the samples."""
        first = self.samples - len(self.extras)
        return next((first + index for index, kind in enumerate(self.extras) if kind in _ALPHAS), None)

    @property
    def premultiplied(self) -> bool:
        return next((kind for kind in self.extras if kind in _ALPHAS), 0) == _PREMULTIPLIED

    def __str__(self) -> str:
        words = [
            "big-endian" * (self.big_endian and self.bits[-1] > 8),
            "planar" * self.planar,
            "subsampled" * self.subsampled,
            "/".join(map(str, self.bits[:4])) + "-bit",
            {SIGNED: "signed", FLOAT: "floating-point"}.get(self.kind, ""),
            _NAMES.get(self.photometric, f"kind {self.photometric}"),
            "samples",
            "with alpha" if self.alpha else "with extra channels" * bool(self.extras),
        ]
        return " ".join(filter(None, words))

    @property
    def is_deep_negative(self) -> bool:
        """Pillow is shown it as ordinary grey, since it would not invert it."""
        return (self.photometric, self.kind, self.bits) == (WHITE_IS_ZERO, UNSIGNED, (16,))

    def suits_pillow(self, every_bit: bool) -> bool:
        """Pillow reads others too, but some of them wrongly, and without a word."""
        bits, photometric, compressed = self.bits[-1], self.photometric, self.compression != UNCOMPRESSED
        if len(self.bits) > 1 or self.slices > 1 or (self.reversed_bits and (bits > 8 or self.samples > 1)):
            return False
        if self.samples == 1 and photometric in (WHITE_IS_ZERO, GREY, PALETTE):
            if self.kind == UNSIGNED and bits in (1, 2, 4, 8):
                return not (self.reversed_bits and bits > 1)
            plain = ((UNSIGNED, 12), (UNSIGNED, 16), (SIGNED, 16), (SIGNED, 32), (FLOAT, 32))
            safe_order = (
                not self.big_endian or (self.kind, bits) == (UNSIGNED, 16) or (not compressed and bits > 12)
            )
            is_grey = photometric == GREY or self.is_deep_negative
            return is_grey and (self.kind, bits) in plain and safe_order
        if self.kind != UNSIGNED or (self.planar and (bits != 8 or self.extras not in ((), (2,)))):
            return False
        if photometric == YCBCR:
            return bits == 8 and compressed and not self.extras and not self.planar
        if bits == 16:  # of which it keeps the high byte
            return not every_bit and (photometric, self.extras) in (
                (RGB, ()),
                (RGB, (0,)),
                (RGB, (2,)),
                (CMYK, ()),
            )
        known = {RGB: ((), (0,), (1,), (2,), (999,)), CMYK: ((), (0,))}
        if not self.planar:
            known |= {GREY: ((2,),), PALETTE: ((2,),), LAB: ((),)}
        return bits == 8 and self.extras in known.get(photometric, ())

    def check(self, tags: Directory, file_size: int, max_pixels: int) -> None:
        width, height = self.size
        if min(width, height) < 1:
            raise DamagedFileError("the TIFF is cut short or damaged: it does not give its size")
        check_dimensions(width, height, max_pixels)
        tiled = Base.TileWidth in tags.entries
        across = tags.get(Base.TileWidth) or width
        down = (
            tags.get(Base.TileLength) if tiled else min(tags.get(Base.RowsPerStrip) or 0, height)
        ) or height
        count = -(-width // across) * -(-height // down)
        room = max(max_pixels, _ORDINARY_TILE_PIXELS)
        if across * down > room or count * across * down > 4 * room:
            raise LimitError(f"the TIFF's tiles are {across}x{down}, over the limit of {max_pixels:,} pixels")
        if max(width * height, across * down) * self.samples * self.slices > _MAX_SAMPLES_A_PIXEL * room:
            raise LimitError(
                f"the TIFF has {self.samples * self.slices:,} samples a pixel, "
                f"over the limit of {_MAX_SAMPLES_A_PIXEL * room:,} samples in all"
            )
        count *= self.samples if self.planar else 1
        Tally("TIFF", "strips or tiles", MAX_PIECES).add(count)
        offsets = tags.integers(Base.TileOffsets, MAX_PIECES) or tags.integers(Base.StripOffsets, MAX_PIECES)
        sizes = tags.integers(Base.TileByteCounts, MAX_PIECES) or tags.integers(
            Base.StripByteCounts, MAX_PIECES
        )
        if self.compression == OLD_JPEG:  # Its strips are not what they say.
            return
        # Pillow would leave the rest black, or paint the picture over again and again.
        if not count <= len(offsets) <= 2 * count * self.slices:
            raise DamagedFileError(
                f"the TIFF is cut short or damaged: it lists {len(offsets):,} of {count:,} pieces"
            )
        # Some writers overstate uncompressed strips. Their readers notice a true cut, except with YCbCr.
        if (self.compression != UNCOMPRESSED or self.photometric == YCBCR) and any(
            sum(piece) > file_size for piece in zip(offsets, sizes, strict=False)
        ):
            raise DamagedFileError("the TIFF is cut short")
