"""The service's settings, read from ISTHMUS_* variables."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    DirectoryPath,
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from isthmus.errors import OptionError
from isthmus.system.machine import available_cores
from isthmus.system.options import parse_size

DEFAULT_PORT = 8000
_DEFAULT_PIXELS = 50_000_000
_MEMORY_A_PIXEL = 50  # enough for the costliest coding
_LEAST_DEFAULT_MEMORY = 250_000_000
_LISTED_SIZE = r"full|[1-9][0-9]*|(?:[1-9][0-9]*)?x[1-9][0-9]*"


def _in_bytes(size: object) -> object:
    return parse_size(size) if isinstance(size, str) and size != "0" else size


Size = Annotated[PositiveInt, BeforeValidator(_in_bytes)]
SizeOrZero = Annotated[NonNegativeInt, BeforeValidator(_in_bytes)]


class Settings(BaseSettings):
    """docs/deployment.md describes each."""

    model_config = SettingsConfigDict(env_prefix="ISTHMUS_")

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    api_key: SecretStr | None = None
    cors_origins: str = ""
    models: DirectoryPath | None = None
    page: bool = True
    root: DirectoryPath | None = None
    public_images: bool = False
    send_metadata: bool = False
    signing_key: SecretStr | None = None
    image_sizes: str = ""
    image_queue: PositiveInt = 2000
    image_cache: SizeOrZero = 64_000_000
    cdn_varies: bool = False
    max_age: NonNegativeInt = 86_400
    max_bytes: Size = 50_000_000
    max_pixels: PositiveInt = _DEFAULT_PIXELS
    pixels_in_flight: PositiveInt | None = None
    timeout: float = Field(30, gt=0, allow_inf_nan=False)
    workers: PositiveInt = Field(default_factory=available_cores)
    # The defaults of these three follow from the settings above.
    queue: NonNegativeInt = 0
    bytes_in_flight: Size = 500_000_000
    max_memory: Size = _MEMORY_A_PIXEL * _DEFAULT_PIXELS

    @property
    def allowed_origins(self) -> list[str]:
        return [origin.rstrip("/") for origin in _words(self.cors_origins)]

    @property
    def allowed_sizes(self) -> list[str]:
        return _words(self.image_sizes)

    @property
    def restricts_links(self) -> bool:
        return bool(self.signing_key or self.image_sizes)

    @field_validator("image_sizes")
    @classmethod
    def _are_sizes(cls, sizes: str) -> str:
        for size in _words(sizes):
            if not re.fullmatch(_LISTED_SIZE, size):
                raise ValueError(f"{size!r} is not a size such as 300, x200, 96x96 or full")
        return sizes

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        # Kubernetes sets ISTHMUS_PORT=tcp://... in every pod that has a Service named isthmus.
        return DEFAULT_PORT if str(port).startswith("tcp://") else port

    @field_validator("models", "root", mode="before")
    @classmethod
    def _empty_is_no_folder(cls, folder: Any) -> Any:
        return folder or None

    @field_validator("api_key", "signing_key")
    @classmethod
    def _is_one_word(cls, key: SecretStr | None) -> SecretStr | None:
        # An empty key is most often a failed substitution, which must not leave the service open.
        if key is not None and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError("must be printable ASCII with no spaces; unset it to serve without a key")
        return key

    @model_validator(mode="after")
    def _fit_the_largest_request(self) -> Self:
        if "queue" not in self.model_fields_set:
            self.queue = 8 * self.workers
        if "bytes_in_flight" not in self.model_fields_set:
            self.bytes_in_flight = max(self.bytes_in_flight, self.max_bytes)
        if "max_memory" not in self.model_fields_set:
            pixels = self.pixels_in_flight or max(self.max_pixels, _DEFAULT_PIXELS)
            self.max_memory = max(_MEMORY_A_PIXEL * pixels, _LEAST_DEFAULT_MEMORY)
        for budget, limit in ("bytes_in_flight", "max_bytes"), ("pixels_in_flight", "max_pixels"):
            least = getattr(self, limit)
            if (getattr(self, budget) or least) < least:
                raise ValueError(f"{_variable(budget)} must be at least {_variable(limit)} ({least})")
        return self


def read_settings(**overrides: Any) -> Settings:
    """The environment's settings, under any overrides that are not None."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        # Pydantic's own text quotes the input, which may be the key.
        first = error.errors()[0]
        parts = [*map(_variable, first["loc"][:1]), first["msg"].removeprefix("Value error, ")]
        raise OptionError(": ".join(parts)) from None


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _variable(field: str | int) -> str:
    return f"ISTHMUS_{field}".upper()
