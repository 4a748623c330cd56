"""The one record of a file, from the plan that names it to the report that tells how it went."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

# The last three are verify's: a file that gives its original back, one that does not, and a true copy.
Status = Literal["done", "copied", "skipped", "ignored", "failed", "exact", "lossy", "identical"]


@dataclass
class Job:
    """The fields, less `kind` and those that are None, are a line of --json."""

    input: str
    output: str | None = None
    original: str | None = None  # what verify compares the input with
    path: str | None = None  # of a store's entry, from the top folder
    kind: Literal["input", "other", "folder"] = "input"  # "other" is a file that can only be copied
    status: Status | None = None  # None until the job has ended
    input_bytes: int | None = None
    output_bytes: int | None = None
    width: int | None = None
    height: int | None = None
    seconds: float | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def source(self) -> Path:
        return Path(self.input)

    @property
    def target(self) -> Path:
        assert self.output is not None
        return Path(self.output)

    @property
    def copy(self) -> Path:
        """Where the input would lie, unchanged, among the outputs."""
        return self.target.with_name(self.source.name)

    def fail(self, cause: str) -> Self:
        self.status, self.error, self.warnings = "failed", cause, []
        self.output = self.input_bytes = self.output_bytes = self.width = self.height = None
        return self

    def ignore(self, *warnings: str) -> Self:
        self.status, self.output = "ignored", None
        self.warnings += warnings
        return self
