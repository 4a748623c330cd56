"""`Image.open("a.isth")` and `image.save("a.isth")`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from PIL import Image, ImageFile

from isthmus import api
from isthmus.errors import IsthmusError, OptionError
from isthmus.format import container
from isthmus.format.signatures import MAGIC, MEDIA_TYPE

FORMAT = "ISTHMUS"

_SAVE_OPTIONS = (
    *("quality", "tune", "model", "threads", "target_size", "strip", "max_pixels"),
    *("lossless", "max_error", "coding", "drop_hidden", "target_score"),
    *("texture", "max_memory", "reversible", "keep_depth"),
)
_METADATA_OPTIONS = ("icc_profile", "exif", "xmp", "dpi", "comment", "transparency")
# Other formats' options that would change what is stored. Those that only trade time for size are ignored.
_REFUSED_OPTIONS = (
    "append_images",
    "pnginfo",
    "tiffinfo",
    "qtables",
    "bits",
    "palette",
    "sizes",
    "irreversible",
)


class PluginError(IsthmusError, OSError):
    """Programs written for Pillow catch OSError for a bad file."""


@contextmanager
def _as_pillow_error() -> Iterator[None]:
    try:
        yield
    except IsthmusError as error:
        raise PluginError(str(error)) from error


class IsthmusImageFile(ImageFile.ImageFile):
    format = FORMAT
    format_description = "Isthmus learned image codec"

    def _open(self) -> None:
        assert self.fp is not None
        self._scale = 1
        # EXIF and XMP lie at the end, and Pillow's plugins have them in `info` before `load`.
        self._data = self.fp.read()
        with _as_pillow_error():
            file = container.File(self._data)
            metadata = file.metadata()
        self._header = header = file.header
        self._mode, self._size = header.mode, header.size_at(1)
        self.info.update(metadata.to_info().items())
        self.tile = [ImageFile._Tile("isthmus", (0, 0, *self.size))]  # Pillow's sign of "not loaded yet"
        if header.coding == "jpeg" or header.has_palette or header.maximum > 255 or not header.has_picture:
            self._decode()  # Their mode, palette or metadata is known only then, or else it is refused.

    def draft(
        self, mode: str | None, size: tuple[int, int] | None
    ) -> tuple[str, tuple[int, int, float, float]] | None:
        """Decode only as far as the smallest scale that is at least `size`. As with JPEG, it works once."""
        if not self.tile or not size or self._scale != 1:
            return None
        width, height = self.size
        fitting = (s for s in container.SCALES[::-1] if width >= s * size[0] and height >= s * size[1])
        self._scale = next(fitting, 1)
        self._size = self._header.size_at(self._scale)
        return self.mode, (0, 0, width / self._scale, height / self._scale)

    def load(self) -> "Image.core.PixelAccess | None":
        if self.tile:
            self._decode()
        if file := vars(self).get("fp"):  # An unpickled image has none.
            if self._exclusive_fp:
                file.close()
            self.fp = None
        return Image.Image.load(self)

    def _decode(self) -> None:
        # Pillow's pixel limit is the one that its users set. `Image.open` applies it only after `_open`.
        Image._decompression_bomb_check(self.size)
        pixels = self._header.width * self._header.height
        with _as_pillow_error():
            if self._header.maximum > 255 and self._header.channels == 1:
                samples = api.decompress_array(self._data, max_pixels=pixels)
                image = Image.fromarray(samples).copy()
            else:
                image = api.decompress(self._data, scale=self._scale, max_pixels=pixels)
                self.info = image.info if self._scale == 1 else self.info
        self.im, self._mode, self._size, self.palette = image.im, image.mode, image.size, image.palette
        self.tile, self.readonly, self._data = [], 0, b""


def _save(image: Image.Image, file: IO[bytes], filename: str | bytes) -> None:
    options = image.encoderinfo
    for name in _REFUSED_OPTIONS:
        if options.get(name):
            raise OptionError(f"an Isthmus file cannot honour the option {name}")
    overrides = {key: options[key] for key in _METADATA_OPTIONS if key in options}
    if isinstance(overrides.get("exif"), Image.Exif):
        overrides["exif"] = overrides["exif"].tobytes()
    if overrides:
        image = image.copy()
        image.info.update(overrides.items())
    file.write(api.compress(image, **{key: options[key] for key in _SAVE_OPTIONS if key in options}))


def _save_all(image: Image.Image, file: IO[bytes], filename: str | bytes) -> None:
    if getattr(image, "n_frames", 1) > 1 or image.encoderinfo.get("append_images"):
        raise OptionError("an Isthmus file holds one frame, so it cannot honour save_all with several")
    _save(image, file, filename)


def register() -> None:
    Image.register_open(FORMAT, IsthmusImageFile, lambda prefix: prefix.startswith(MAGIC))
    Image.register_save(FORMAT, _save)
    Image.register_save_all(FORMAT, _save_all)
    Image.register_extension(FORMAT, ".isth")
    Image.register_mime(FORMAT, MEDIA_TYPE)
