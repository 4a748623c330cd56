"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)
NEEDS = {"ops": "tensorflow", "tensors": "tensorflow", "evaluation": "matplotlib", "http-api": "uvicorn"}


def examples(page, language):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n".join(code for is_marked, kind, code in blocks if kind == language and not is_marked)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in ("python", "sh")
        if examples(page, language)
    ],
)
def test_examples_run(page, language, tmp_path):
    """In order, in a folder that holds photo.png."""
    if not find_spec(NEEDS.get(page.stem, "isthmus")):
        pytest.skip(f"needs {NEEDS[page.stem]}")
    shutil.copy(ROOT / "docs/sample.png", tmp_path / "photo.png")
    program = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
    (tmp_path / "example").write_text(examples(page, language), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with (tmp_path / "log").open("w+") as log:
        done = subprocess.run(
            [*program, "example"],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=log,
            stderr=log,
            timeout=600,
        )
    assert done.returncode == 0, (tmp_path / "log").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
