"""What `isthmus train` was asked for. Each tune's module takes one in its `train(plan)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from isthmus.format.models import Model


def codec_checkpoint(checkpoint: Path) -> Path:
    """Where the finished codec waits while its texture stage trains."""
    return checkpoint.with_name(f"{checkpoint.name}.codec")


@dataclass(frozen=True)
class Plan:
    folders: Sequence[Path]
    output: Path
    checkpoint_path: Path
    tune: str
    minutes: float | None
    steps: int | None
    parent: Model | None  # of the same coding as `tune`
    size: str | None
    validation: Path | None
    seed: int
    overwrite: bool
    # None leaves these to the tune.
    crop: int | None
    batch: int | None
    learning_rate: float | None
    bfloat16: bool = False
    xla: bool | None = None  # None: on a GPU, and not on a CPU
    texture_minutes: float | None = None
