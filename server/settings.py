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

Size = Annotated[
    PositiveInt, BeforeValidator(lambda size: parse_size(size) if isinstance(size, str) else size)
]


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
    max_age: NonNegativeInt = 86_400
    max_bytes: Size = 50_000_000
    max_pixels: PositiveInt = 50_000_000
    timeout: float = Field(30, gt=0, allow_inf_nan=False)
    workers: PositiveInt = Field(default_factory=available_cores)
    # The defaults of these three follow from the settings above.
    queue: NonNegativeInt = 0
    bytes_in_flight: Size = 500_000_000
    pixels_in_flight: PositiveInt = 50_000_000

    @property
    def allowed_origins(self) -> list[str]:
        return [origin.rstrip("/") for origin in self.cors_origins.replace(",", " ").split()]

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        # Kubernetes sets ISTHMUS_PORT=tcp://... in every pod that has a Service named isthmus.
        return DEFAULT_PORT if str(port).startswith("tcp://") else port

    @field_validator("models", "root", mode="before")
    @classmethod
    def _empty_is_no_folder(cls, folder: Any) -> Any:
        return folder or None

    @field_validator("api_key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        # An empty key is most often a failed substitution, which must not leave the service open.
        if key is not None and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError("must be printable ASCII with no spaces; unset it to serve without a key")
        return key

    @model_validator(mode="after")
    def _fit_the_largest_request(self) -> Self:
        if "queue" not in self.model_fields_set:
            self.queue = 8 * self.workers
        for budget, limit in ("bytes_in_flight", "max_bytes"), ("pixels_in_flight", "max_pixels"):
            if getattr(self, budget) < getattr(self, limit):
                if budget in self.model_fields_set:
                    raise ValueError(
                        f"{_variable(budget)} must be at least {_variable(limit)} ({getattr(self, limit)})"
                    )
                setattr(self, budget, getattr(self, limit))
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


def _variable(field: str | int) -> str:
    return f"ISTHMUS_{field}".upper()
