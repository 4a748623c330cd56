import random

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import isthmus

schemathesis = pytest.importorskip("schemathesis")

from schemathesis.checks import not_a_server_error  # noqa: E402
from schemathesis.specs.openapi.checks import (  # noqa: E402
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"]


@pytest.fixture(scope="module")
def server_options(tmp_path_factory):
    return {"max_pixels": 100_000, "root": tmp_path_factory.mktemp("empty")}


@pytest.fixture
def api(server):
    config = schemathesis.Config.from_dict({"generation": {"mode": "all", "database": "none"}})
    return schemathesis.openapi.from_url(server.url + "/openapi.json", config=config)


def test_uploads_and_errors_are_described(server):
    for path, operations in server.get("/openapi.json").json()["paths"].items():
        if operation := operations.get("post"):
            assert set(operation["requestBody"]["content"]) == {
                "application/octet-stream",
                "multipart/form-data",
            }
            for status in "401", "413", "415", "422", "503":
                assert list(operation["responses"][status]["content"]) == ["application/problem+json"], path


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_undescribed_reply(api, picture):
    png = picture(16, 16)
    real_files = {"/v1/compress": png, "/v1/decompress": isthmus.compress(png)}
    real_files["/v1/info"] = real_files["/v1/decompress"]
    reached = set()
    for result in api.get_all_operations():
        operation = result.ok()
        cases = st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

        @seed(0)
        @settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
        @given(cases, st.booleans())
        def check(case, with_real_file):
            # Random bytes stop at 415, so half the cases take their options on to the codec.
            if with_real_file and case.path in real_files:
                case.body, case.media_type = real_files[case.path], "application/octet-stream"
            # Few random options are valid together, so each case is also sent with none.
            for query in case.query, {}:
                case.query = query
                reached.add((case.path, case.call_and_validate(checks=CHECKS).status_code))

        check()
    assert reached >= {(path, status) for path in real_files for status in (200, 415)} | {
        ("/v1/compress", 422)
    }


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("format", FORMATS)
def test_a_mangled_picture_never_gives_a_500(server, picture, format):
    original, chance = picture(16, 16, format), random.Random(0)
    for _ in range(25):
        mangled = bytearray(original)
        for _ in range(3):
            mangled[chance.randrange(min(len(mangled), 200))] = chance.randrange(256)
        assert server.post("/v1/compress", content=bytes(mangled)).status_code in (200, 413, 415, 422)
