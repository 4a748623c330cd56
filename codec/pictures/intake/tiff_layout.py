"""How a TIFF lays out its samples, and the checks on that."""

from PIL.ExifTags import Base

from isthmus.errors import DamagedFileError, LimitError
from isthmus.format.limits import check_dimensions
from isthmus.pictures.directory import Directory
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK, YCBCR, LAB = 0, 1, 2, 3, 5, 6, 8
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
UNCOMPRESSED, OLD_JPEG, JPEG = 1, 6, 7

_COLOURS = {WHITE_IS_ZERO: 1, GREY: 1, RGB: 3, PALETTE: 1, CMYK: 4, YCBCR: 3, LAB: 3}  # channels of each
_NAMES = {WHITE_IS_ZERO: "white-is-zero grey", GREY: "grey", RGB: "RGB", PALETTE: "palette", CMYK: "CMYK"}
_NAMES |= {YCBCR: "YCbCr", LAB: "Lab", 32803: "raw sensor", 34892: "raw sensor"}
_DEPTHS = {UNSIGNED: (*range(1, 17), 32, 64), SIGNED: (8, 16, 32, 64), FLOAT: (16, 32, 64)}
_PREMULTIPLIED, _ALPHAS = 1, (1, 2, 999)  # Corel Draw writes the last.
_IMAGE_DEPTH = 32997
_MAX_SAMPLES_A_PIXEL = 6  # at the pixel limit
_ORDINARY_TILE_PIXELS = 1 << 22


class Layout:
    def __init__(self, tags: Directory) -> None:
        self.size = width, height = tags.get(Base.ImageWidth) or 0, tags.get(Base.ImageLength) or 0
        self.compression = tags.get(Base.Compression) or UNCOMPRESSED
        self.samples = tags.get(Base.SamplesPerPixel) or (3 if self.compression == OLD_JPEG else 1)
        self._depths = sorted(set(tags.integers(Base.BitsPerSample, min(self.samples, 1 << 16)))) or [1]
        self.bits, self.kind = self._depths[-1], tags.get(Base.SampleFormat) or UNSIGNED
        self.maximum = (1 << min(self.bits, 16)) - 1
        self.is_jpeg = self.compression in (JPEG, OLD_JPEG)
        stated = tags.get(Base.PhotometricInterpretation)
        usual = RGB if self.samples >= 3 else WHITE_IS_ZERO if self.bits == 1 else GREY
        self.photometric = usual if stated is None else stated
        self.colours = _COLOURS.get(self.photometric, 0)

        kinds = tags.integers(Base.ExtraSamples, min(max(self.samples - self.colours, 0), 1 << 16))
        if not kinds and (self.photometric, self.samples) == (RGB, 4):
            kinds = (2,)
        # Its place among the samples.
        self.alpha = next((self.colours + index for index, kind in enumerate(kinds) if kind in _ALPHAS), None)
        self.premultiplied = self.alpha is not None and kinds[self.alpha - self.colours] == _PREMULTIPLIED

        self.planar = self.samples > 1 and tags.get(Base.PlanarConfiguration) == 2
        self.slices = tags.get(_IMAGE_DEPTH) or 1
        self.tiled = Base.TileWidth in tags.entries
        down = tags.get(Base.TileLength) if self.tiled else min(tags.get(Base.RowsPerStrip) or 0, height)
        self.piece = tags.get(Base.TileWidth) or width, down or height  # the size of a strip or tile
        offsets = tags.integers(Base.TileOffsets, MAX_PIECES) or tags.integers(Base.StripOffsets, MAX_PIECES)
        sizes = tags.integers(Base.TileByteCounts, MAX_PIECES) or tags.integers(
            Base.StripByteCounts, MAX_PIECES
        )
        self.pieces = list(zip(offsets, sizes + (0,) * len(offsets), strict=False))
        is_known = self.compression != OLD_JPEG and sizes and all(sizes)
        self.end = max(map(sum, self.pieces), default=0) if is_known else None  # of the last piece

    def __str__(self) -> str:
        depths = "/".join(map(str, self._depths[:4]))
        kind = {SIGNED: " signed", FLOAT: " floating-point"}.get(self.kind, "")
        return f"{depths}-bit{kind} {_NAMES.get(self.photometric, f'kind {self.photometric}')} samples"

    @property
    def is_readable(self) -> bool:
        if self.photometric == YCBCR and (self.bits, self.samples) != (8, 3):
            return False
        if self.photometric == LAB and (self.bits not in (8, 16) or self.kind == FLOAT):
            return False
        is_plain = len(self._depths) == 1 and self.bits in _DEPTHS.get(self.kind, ())
        return is_plain and 0 < self.colours <= self.samples

    @property
    def is_converted_by_libtiff(self) -> bool:
        """Subsampled colour and the old kind of JPEG come out of it only whole, and as RGB."""
        is_plain_jpeg = self.compression == JPEG and not self.planar
        return self.compression == OLD_JPEG or (self.photometric == YCBCR and not is_plain_jpeg)

    @property
    def _pieces_a_plane(self) -> int:
        return -(-self.size[0] // self.piece[0]) * -(-self.size[1] // self.piece[1])

    def pieces_of(self, plane: int) -> list[tuple[int, int]]:
        """The offset and size of each, in the first slice."""
        return self.pieces[plane * self._pieces_a_plane * self.slices :][: self._pieces_a_plane]

    def check(self, file_size: int, max_pixels: int) -> None:
        (width, height), (across, down) = self.size, self.piece
        if min(width, height) < 1:
            raise DamagedFileError("the TIFF is cut short or damaged: it does not give its size")
        check_dimensions(width, height, max_pixels)
        count, room = self._pieces_a_plane, max(max_pixels, _ORDINARY_TILE_PIXELS)
        if across * down > room or count * across * down > 4 * room:
            raise LimitError(f"the TIFF's tiles are {across}x{down}, over the limit of {max_pixels:,} pixels")
        if max(width * height, across * down) * self.samples * self.slices > _MAX_SAMPLES_A_PIXEL * room:
            raise LimitError(
                f"the TIFF has {self.samples * self.slices:,} samples a pixel, "
                f"over the limit of {_MAX_SAMPLES_A_PIXEL * room:,} samples in all"
            )
        count *= self.samples if self.planar else 1
        Tally("TIFF", "strips or tiles", MAX_PIECES).add(count)
        if self.compression == OLD_JPEG:  # Its strips are not what they say.
            return
        if not count <= len(self.pieces) <= 2 * count * self.slices:
            raise DamagedFileError(
                f"the TIFF is cut short or damaged: it lists {len(self.pieces):,} of {count:,} pieces"
            )
        # Some writers overstate uncompressed strips. A true cut is noticed as they are read, except in YCbCr.
        is_stated = self.compression != UNCOMPRESSED or self.photometric == YCBCR
        if is_stated and max(map(sum, self.pieces)) > file_size:
            raise DamagedFileError("the TIFF is cut short")
