"""Committed streams give their committed pixels with every kernel set, in Python and in isthmus-decode."""

import hashlib
import os
import subprocess

import pytest
from recording import FOLDER, digest, fingerprint, lines, pixel_digests

import isthmus
from isthmus.format import models

LINES = lines()


def having(field):
    return pytest.mark.parametrize("name", [name for name, line in LINES.items() if field in line])


@pytest.fixture
def isthmus_decode(kernels, tmp_path):
    """Runs the program on a stream; gives the result, and the output if there is one."""
    program, output = os.environ.get("ISTHMUS_DECODE"), tmp_path / "out.pam"
    if not program:
        pytest.skip("ISTHMUS_DECODE does not name a build of isthmus-decode")

    def run(name, *options):
        options = [*options, *["--partial"] * LINES[name].get("partial", False)]
        result = subprocess.run([*program.split(), *options, FOLDER / name, output], capture_output=True)
        return result, output.read_bytes() if output.exists() else None

    return run


@having("samples")
def test_stream_decodes_to_its_recorded_samples(kernels, name):
    line = LINES[name]
    found = pixel_digests((FOLDER / name).read_bytes(), line["samples"], line.get("partial", False))
    assert found == {"samples": line["samples"], "rgba": line["rgba"]}


@having("hashes")
def test_stream_decodes_to_its_recorded_image_and_metadata(name):
    data, expected = (FOLDER / name).read_bytes(), LINES[name]["hashes"]
    assert {scale: fingerprint(isthmus.decompress(data, scale=int(scale))) for scale in expected} == expected


@having("restored")
def test_stream_restores_its_recorded_file(kernels, name):
    assert digest(isthmus.restore((FOLDER / name).read_bytes())) == LINES[name]["restored"]


@having("refused")
def test_bad_stream_is_refused_for_its_recorded_cause(name):
    line = LINES[name]
    with pytest.raises(getattr(isthmus, line["refused"])) as raised:
        isthmus.decompress_array(FOLDER / name, partial=line.get("partial", False))
    assert line["cause"] in str(raised.value)


@having("samples")
def test_program_writes_the_recorded_samples(isthmus_decode, name):
    for scale, expected in LINES[name]["samples"].items():
        result, picture = isthmus_decode(name, "--scale", scale)
        assert (result.returncode, result.stderr) == (0, b"")
        header, _, samples = picture.partition(b"ENDHDR\n")
        fields = dict(line.split() for line in header.splitlines()[1:])
        assert digest(b" ".join([fields[b"WIDTH"], fields[b"HEIGHT"], fields[b"DEPTH"], samples])) == expected


@having("restored")
def test_program_restores_the_recorded_file(isthmus_decode, name):
    result, file = isthmus_decode(name, "--restore")
    assert (result.returncode, digest(file)) == (0, LINES[name]["restored"])


@having("refused")
def test_program_refuses_a_bad_stream_and_writes_nothing(isthmus_decode, name):
    result, picture = isthmus_decode(name)
    assert (result.returncode, picture) == (1, None)
    assert LINES[name]["cause"] in result.stderr.decode()


@having("sha256")
def test_encoder_writes_the_same_bytes_on_every_machine(kernels, sample_photo, name):
    """Not part of the format: a deliberate improvement to the encoder records this line anew."""
    data = isthmus.compress(sample_photo, quality=60, model=name.partition("/")[0])
    assert hashlib.sha256(data).hexdigest() == LINES[name]["sha256"]


def test_every_shipped_model_has_streams():
    assert {name.partition("/")[0] for name in LINES} >= {model.name for model in models.shipped_models()}


def test_every_stream_has_a_line():
    streams = {path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.isth")}
    assert streams == {name for name in LINES if name.endswith(".isth")}
