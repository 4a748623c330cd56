"""The C extensions. Everything else is in pyproject.toml."""

import os
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("codec/core")
BINDINGS = CORE / "bindings/python"
RANGE_CODER_BINDING = BINDINGS / "range_coder_module.c"
# Python lends its own DEFLATE, so the build needs no zlib headers.
LIBRARY = [path for path in CORE.glob("src/**/*.c") if path.name != "zlib.c"]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wno-unused-parameter"]


class Build(build_ext):
    def build_extension(self, extension: Extension) -> None:
        is_strict = os.environ.get("ISTHMUS_WERROR") == "1"
        if self.compiler.compiler_type == "msvc":
            flags = ["/std:c11", "/O2"] + ["/W3", "/WX"] * is_strict
        else:
            # -O3 vectorises the plain loops; Python's own flags often stop at -O2, and add -g.
            flags = ["-std=c11", "-O3", "-g0", "-fvisibility=hidden"] + [*WARNINGS, "-Werror"] * is_strict
        extension.extra_compile_args = flags
        super().build_extension(extension)


def extension(name: str, sources: list[Path]) -> Extension:
    return Extension(
        name,
        sources=sorted(path.as_posix() for path in sources),
        depends=sorted(path.as_posix() for path in CORE.glob("**/*.h")),
        include_dirs=[(CORE / "include").as_posix(), (CORE / "src").as_posix()],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        libraries=["m"] if os.name == "posix" else [],
        py_limited_api=True,
    )


setup(
    ext_modules=[
        extension("isthmus._core", [*LIBRARY, *set(BINDINGS.glob("*.c")) - {RANGE_CODER_BINDING}]),
        extension("isthmus._range_coder", [RANGE_CODER_BINDING]),
    ],
    cmdclass={"build_ext": Build},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
