"""An Isthmus model behind the same interface as its peers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from PIL import Image

from isthmus import api
from isthmus.errors import OptionError
from isthmus.format.models import TUNES, default_model, resolve_model

load_model = functools.cache(resolve_model)


@dataclass(frozen=True)
class ModelCodec:
    """A setting is a quality."""

    name: str
    source: str  # a shipped model's name or a path, which each worker loads for itself
    texture: bool = True
    settings: Sequence[float] = (10, 30, 45, 60, 75, 85, 92)
    ladder: Sequence[float] = field(default=tuple(quarter / 4 for quarter in range(401)), repr=False)

    def describe(self) -> str:
        model = load_model(self.source)
        return f"model {model.id}, tune {model.tune}" + ("" if self.texture else ", no texture")

    def encode(self, image: Image.Image, setting: float) -> bytes:
        return api.compress(
            image, quality=setting, model=load_model(self.source), threads=1, texture=self.texture
        )

    def decode(self, data: bytes) -> Image.Image:
        return api.decompress(data, model=load_model(self.source), threads=1)


def model_codecs(tunes: Sequence[str], models: Sequence[str], *, texture: bool = True) -> list[ModelCodec]:
    """The tunes' shipped models and then `models`, each once; the default tune if there are neither."""
    for tune in tunes:
        if tune not in TUNES:
            raise OptionError(f"--tune must be {' or '.join(TUNES)}, not {tune!r}")
    shipped = [default_model(tune).name for tune in tunes or ([] if models else ["perceptual"])]
    names = {source: load_model(source).name for source in (*shipped, *models)}
    for source in names:
        if (tune := load_model(source).tune) not in TUNES:
            raise OptionError(f"{source} is a {tune} model, which has no qualities to score")
    if len(set(names.values())) < len(names):  # Files in different folders can share a name.
        names = {source: source for source in names}
    return [ModelCodec(f"isthmus {name}", source, texture) for source, name in names.items()]
