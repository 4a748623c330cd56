"""What programs may rely on. A line of the .txt files is never changed or removed; new ones are added."""

import dataclasses
import inspect
from pathlib import Path

import pytest

import isthmus
import isthmus.models
from isthmus.cli.app import app
from isthmus.cli.commands.delegated import DelegatedCommand


def parameters(name, function):
    yield f"{name}()"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            yield f"{name}({where}: {parameter.name}{default})"


def names(module):
    for name in module.__all__:
        item, name = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isfunction(item):
            yield from parameters(name, item)
        elif item is isthmus.Model:  # only these are documented; the rest serves the library
            model = isthmus.load_model("psnr-1")
            yield from (f"{name}.{field}" for field in ("id", "name", "tune") if getattr(model, field))
        elif dataclasses.is_dataclass(item):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(item))
        elif inspect.isclass(item) and issubclass(item, Exception):
            yield from (f"{name} is {base.__name__}" for base in item.__bases__)
        elif inspect.isclass(item):
            for member in (member for member in vars(item) if member[0] != "_"):
                yield from (
                    parameters(f"{name}.{member}", method)
                    if callable(method := getattr(item, member))
                    else [f"{name}.{member}"]
                )
        else:
            yield name


def library():
    return names(isthmus)


def models():
    pytest.importorskip("tensorflow")
    return [
        *names(isthmus.models),
        *parameters("isthmus.models.EntropyBottleneck", isthmus.models.EntropyBottleneck.__init__),
    ]


def commands():
    for name, command in {"": app, **app.commands}.items():
        for parameter in (command.load() if isinstance(command, DelegatedCommand) else command).params:
            yield from (" ".join(["isthmus", *name.split(), flag]) for flag in parameter.opts)


def routes():
    pytest.importorskip("fastapi")
    from isthmus.server.app import create_app
    from isthmus.server.settings import Settings

    yield from (f"ISTHMUS_{field.upper()}" for field in Settings.model_fields)
    for path, methods in create_app(Settings()).openapi()["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} {item['name']}" for item in operation.get("parameters", []))


@pytest.mark.parametrize("surface", [library, models, commands, routes])
def test_the_public_surface_is_the_pinned_one(surface):
    pinned = Path(__file__).with_name(f"{surface.__name__}.txt").read_text().splitlines()
    assert set(surface()) == set(pinned)
