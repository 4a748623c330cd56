"""A short run of the fuzzer, and each of its findings."""

import dataclasses
import runpy
from pathlib import Path

import pytest

import isthmus
from isthmus import engine
from isthmus.format import container


def test_mutated_files_and_models_decode_or_are_refused():
    outcomes = runpy.run_path(str(Path(__file__).with_name("fuzz.py")))["fuzz"](range(150))
    # Both readers are reached past their checksums, and both refuse something.
    assert outcomes["try_file", "decoded"] and outcomes["try_file", "DamagedFileError"]
    assert outcomes["try_model", "decoded"] and outcomes["try_model", "ModelError"]


def test_a_step_code_out_of_range_is_damage(sample_photo):
    contents = container.read(isthmus.compress(sample_photo[:8, :8]))
    header = dataclasses.replace(contents.layout.header, step=engine.MAX_STEP + 1)
    with pytest.raises(isthmus.DamagedFileError):
        isthmus.decompress(container.write(header, list(map(bytes, contents.segments))))
