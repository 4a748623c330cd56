"""The options that Zarr and numcodecs keep in an array's metadata."""

import os
from collections.abc import Collection, Mapping

from isthmus.errors import OptionError


def model_name(model: object) -> str | None:
    if model is not None and not isinstance(model, str | os.PathLike):
        raise OptionError(
            f"model is kept as metadata, so it must be a name or a path, not {type(model).__name__}"
        )
    return None if model is None else os.fspath(model)


def check_names(configuration: Mapping[str, object], known: Collection[str]) -> None:
    for name in configuration:
        if name not in known:
            raise OptionError(f"the isthmus codec has no option {name!r}: it takes {', '.join(known)}")
