"""What passes between the parts of a conversion: the job, its result, and what is told about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeVar

Given = TypeVar("Given", contravariant=True)
Made = TypeVar("Made", covariant=True)

# The last three are verify's: a file that gives its original back, one that does not, and a true copy.
Status = Literal["done", "copied", "skipped", "ignored", "failed", "exact", "lossy", "identical"]


class Work(Protocol[Given, Made]):
    """What is done to each file's bytes. It touches no file, so that it can run on another machine."""

    def convert(self, data: Given, threads: int | None) -> Made: ...

    def memory_needed(self, data: Given) -> int: ...


class Executor(Protocol[Given, Made]):
    def capacity(self) -> int:
        """How many files in flight keep it busy. May change during a run."""

    def convert(self, data: Given) -> Made:
        """Called from many threads; blocks until the file is done."""


@dataclass(frozen=True)
class Job:
    source: str
    target: str
    # "other" is a file that the operation does not take, and "unread" one that cannot be copied either.
    kind: Literal["input", "other", "unread", "folder"] = "input"
    error: str | None = None  # why it cannot be done, where planning already knows
    warnings: tuple[str, ...] = ()

    @property
    def copy(self) -> Path:
        """Where the source would lie, unchanged, among the outputs."""
        return Path(self.target).with_name(Path(self.source).name)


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
    original: str | None = None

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
