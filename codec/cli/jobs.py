"""What passes between the parts of a conversion: the job, its result, and what is told about it."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["done", "skipped", "ignored", "failed"]


@dataclass(frozen=True)
class Job:
    source: str
    target: str
    found: bool = False  # met in a folder and not named by the user, so it need not be a picture
    error: str | None = None  # why it cannot be done, where planning already knows


@dataclass(frozen=True)
class Converted:
    data: bytes
    width: int
    height: int
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    """The fields, less those that are None, are a line of --json."""

    status: Status
    input: str
    output: str | None = None
    input_bytes: int | None = None
    output_bytes: int | None = None
    width: int | None = None
    height: int | None = None
    seconds: float | None = None
    warnings: tuple[str, ...] = ()
    error: str | None = None

    @classmethod
    def done(cls, job: Job, input_bytes: int, converted: Converted, seconds: float) -> "Outcome":
        return cls(
            "done",
            job.source,
            job.target,
            input_bytes,
            len(converted.data),
            converted.width,
            converted.height,
            round(seconds, 3),
            converted.notices,
        )

    @classmethod
    def failed(cls, job: Job, error: str) -> "Outcome":
        return cls("failed", job.source, error=error)
