"""The query options and JSON replies of the routes. Their descriptions become the OpenAPI document."""

from collections import Counter
from enum import IntEnum, StrEnum
from typing import Any

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, field_validator

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format import container, encoding, models
from isthmus.pictures import framing
from isthmus.pictures.delivery import ORIGINAL
from isthmus.pictures.output import FORMATS, format_named

# Built from the codec's own lists, which mypy cannot follow.
Tune = StrEnum("Tune", list(models.TUNES))  # type: ignore[misc]
Coding = StrEnum("Coding", list(encoding.CODINGS))  # type: ignore[misc]
Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]
FormatOrOriginal = StrEnum("FormatOrOriginal", [*FORMATS, ORIGINAL])  # type: ignore[misc]
Fit = StrEnum("Fit", list(framing.FITS))  # type: ignore[misc]
Gravity = StrEnum("Gravity", list(framing.GRAVITIES))  # type: ignore[misc]
Scale = IntEnum("Scale", {f"BY_{scale}": scale for scale in container.SCALES})  # type: ignore[misc]

DEFAULT_TUNE = Tune("perceptual")
_LARGEST_BOUND = 2**31 - 1


class Options(BaseModel):
    # A misspelt option is refused: ignoring it would give a file that was not asked for.
    model_config = ConfigDict(extra="forbid")


def refuse_repeated(options: type[Options]) -> Any:
    """A route's dependency. Proxies and frameworks disagree on which value wins, so none does."""

    async def check(request: Request) -> None:
        for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
            if count > 1 and name in options.model_fields:
                raise OptionError(f"the option {name!r} is given {count} times; give it once")

    return Depends(check)


class CompressOptions(Options):
    """Each is passed to `isthmus.compress` under its own name, so a new one needs only its field."""

    # No default is declared, or /docs would send it along with the options that replace it.
    quality: float | None = Field(
        None,
        ge=0,
        le=100,
        description="75 by default. From 30 to 90, about a photograph's SSIMULACRA 2 score.",
    )
    tune: Tune = Field(DEFAULT_TUNE, description="Picks a shipped model, unless `model` is given.")
    model: str | None = Field(None, description="A name from `/v1/models`. It means `coding=photo`.")
    target_size: str | None = Field(
        None,
        description="A budget in bytes, such as `20000` or `200k`, in place of `quality`.",
    )
    target_score: float | None = Field(
        None, ge=0, le=100, description="The SSIMULACRA 2 score to reach, in place of `quality`."
    )
    strip: bool = Field(False, description="Leave out EXIF and XMP. Colour and orientation stay right.")
    lossless: bool = Field(
        False, description="Keep every sample, with up to 16 bits. A JPEG comes back byte for byte."
    )
    max_error: int | None = Field(
        None, ge=0, le=_core.MAX_ERROR, description="The most that any sample may be off."
    )
    coding: Coding = Field(Coding("auto"), description="`auto` chooses by the picture.")
    drop_hidden: bool = Field(False, description="Let the encoder choose the colours under alpha 0.")
    keep_depth: bool = Field(False, description="Keep 9 to 16 bits a sample, and HDR, in a lossy file.")
    reversible: bool = Field(False, description="Keep a file of any kind byte for byte.")
    texture: bool = Field(True, description="`false` makes a file that is shown without synthetic grain.")


class PictureOptions(Options):
    """Each is the field of `Rendition` that has its name."""

    width: int | None = Field(
        None, ge=1, le=_LARGEST_BOUND, description="Shrink the picture to fit. It is never enlarged."
    )
    height: int | None = Field(
        None, ge=1, le=_LARGEST_BOUND, description="Likewise. The picture keeps its shape."
    )
    fit: Fit = Field(Fit("inside"), description="`cover` crops to the shape of `width` and `height`.")
    gravity: Gravity = Field(Gravity("center"), description="The part that `cover` keeps.")
    dpr: float = Field(1, ge=1, le=framing.MAX_DPR, description="Multiplies `width` and `height`.")
    quality: int | None = Field(
        None, ge=0, le=100, description="For JPEG, AVIF or WebP, on that format's own scale."
    )

    @field_validator("format", mode="before", check_fields=False)
    @classmethod
    def _any_spelling(cls, format: object) -> object:
        return format_named(format) if isinstance(format, str) else format


class DecompressOptions(PictureOptions):
    format: FormatOrOriginal | None = Field(
        None,
        description="Without it, `Accept` decides. `jpg` means `jpeg`. `original` gives back a reversible "
        "file or a stored JPEG byte for byte, and any other lossless file in the format that it came in.",
    )
    scale: Scale = Field(Scale(1), description="Divides each side, and decodes only the coarse levels.")
    model: str | None = Field(None, description="A name from `/v1/models`. The file's own by default.")
    strip: bool = Field(False, description="Leave out EXIF and XMP. Colour and orientation stay right.")
    texture: bool = Field(True, description="`false` leaves out the synthetic grain.")


class ImageOptions(PictureOptions):
    # Other sites add their own to a link, such as fbclid.
    model_config = ConfigDict(extra="ignore")

    format: Format | None = Field(None, description="Without it, `Accept` decides. `jpg` means `jpeg`.")
    v: str | None = Field(None, description="Has no effect. Change it to get past a cache.")
    sig: str | None = Field(None, description="The link's signature, if the service has a signing key.")


class FileInfo(BaseModel):
    version: int = Field(description="Of the file format.")
    width: int = Field(description="In pixels.")
    height: int = Field(description="In pixels.")
    channels: int = Field(description="1 grey, 2 grey and alpha, 3 RGB, 4 RGBA.")
    bit_depth: int = Field(description="Bits a sample.")
    has_alpha: bool = Field(description="Whether the picture has transparency.")
    model_id: str = Field(description="The model that decodes the file, or empty if it needs none.")
    model_name: str | None = Field(description="Its name, or null if this service does not have it.")
    size: int = Field(description="Bytes in the file.")
    icc_size: int = Field(description="Bytes of ICC profile, or 0.")
    exif_size: int = Field(description="Bytes of EXIF, or 0.")
    xmp_size: int = Field(description="Bytes of XMP, or 0.")
    gain_map_size: int = Field(description="Bytes of HDR gain map, or 0.")
    prefix_sizes: dict[int, int] = Field(description="For each scale, how many bytes of the file hold it.")
    coding: str = Field(description="`photo`, `graphics`, or `jpeg` or `reversible` for a file stored whole.")
    lossless: bool = Field(description="Whether the samples that were coded come back exactly.")
    max_error: int | None = Field(description="No sample is further off. Null if nothing is promised.")
    original: bool = Field(description="Whether `format=original` gives the very file that was compressed.")
    has_picture: bool = Field(description="False for a reversible file with nothing to show.")
    original_size: int | None = Field(description="Bytes in the original, if the coding is `reversible`.")


class ModelInfo(BaseModel):
    name: str = Field(description="What the `model` option takes.")
    id: str = Field(description="What files made with it carry.")
    tune: str = Field(description="`perceptual` or `psnr` if it is lossy; `lossless`; or `jpeg`.")
    shipped: bool = Field(description="Whether every install of Isthmus has it.")


class Health(BaseModel):
    status: str = Field(description="Always `ok`.")
