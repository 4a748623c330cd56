"""The models that requests may name: the shipped ones, and a folder's, all loaded at start-up."""

from pathlib import Path

from isthmus.errors import ModelError, OptionError
from isthmus.format import models
from isthmus.format.models import Model


class Catalogue:
    def __init__(self, folder: Path | None) -> None:
        self.by_name = {model.name: model for model in models.shipped_models()}
        self.shipped = frozenset(self.by_name)
        if folder is not None:
            self._add(folder)

    def named(self, name: str) -> Model:
        """The name is only ever a key here: it never reaches the file system."""
        if name not in self.by_name:
            raise OptionError(f"model: there is none named {name!r}; choose from {', '.join(self.by_name)}")
        return self.by_name[name]

    def with_id(self, model_id: str) -> Model | None:
        return next((model for model in self.by_name.values() if model.id == model_id), None)

    def _add(self, folder: Path) -> None:
        paths = sorted(folder.glob("[!.]*.safetensors"))
        if not paths:
            raise ModelError(f"ISTHMUS_MODELS: {folder} holds no .safetensors file")
        for path in paths:
            if path.stem in self.by_name:
                raise ModelError(f"{path} has the name of a shipped model; rename it")
            self.by_name[path.stem] = models.read_model(path)
