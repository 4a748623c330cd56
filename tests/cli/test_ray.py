"""Real Ray clusters. Ray looks for outside addresses, so it runs only where there is nothing but loopback."""

import json
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

import isthmus
import isthmus.models
from isthmus.pictures.output import render

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")]

# The process namespace ends every process of the cluster together with the script.
ISOLATE = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
PICTURES = 24


@pytest.fixture
def scenario():
    """Run one function of ray_scenarios.py in isolation, and return what it returns."""
    if not shutil.which("unshare"):
        pytest.skip("cannot make a network namespace: there is no unshare program")
    trial = subprocess.run([*ISOLATE, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"cannot make a network namespace: {trial.stderr.strip()}")

    def run(name):
        script = Path(__file__).with_name("ray_scenarios.py")
        with tempfile.TemporaryDirectory() as short_path:  # for Ray's Unix sockets
            done = subprocess.run(
                [*ISOLATE, sys.executable, script, name, short_path],
                capture_output=True,
                text=True,
                timeout=400,
            )
        assert done.returncode == 0, done.stderr
        return json.loads(Path("result.json").read_text())

    return run


def test_every_file_is_right_after_a_worker_node_is_killed_midway(scenario, picture, files):
    sources = [picture(f"in/{index % 3}/{index}.png", (160, 120)) for index in range(PICTURES)]
    Path("in/cut.png").write_bytes(sources[0].read_bytes()[:-2000])
    result = scenario("kill_a_node")

    assert 0 < result["written_at_kill"] < PICTURES
    assert result["nodes_alive"] == [False, True]
    status, stderr, records = result["compress"]
    assert status == 1
    with pytest.raises(isthmus.IsthmusError) as raised:
        isthmus.compress("in/cut.png")
    assert f"isthmus: in/cut.png: {raised.value}" in stderr.splitlines()
    assert f"\n{PICTURES} files compressed" in stderr and "Traceback" not in stderr
    assert len(records) == PICTURES + 1

    status, stderr, records = result["decompress"]
    assert status == 0, stderr
    assert sorted(record["status"] for record in records) == ["done"] * (PICTURES - 1) + ["skipped"]

    status, stderr, records = result["verify"]
    assert status == 1 and "in/cut.png: it has no output" in stderr
    assert sorted(record["status"] for record in records) == ["failed"] + ["lossy"] * PICTURES

    assert len(files("packed")) == len(files("out")) == PICTURES
    for source in sources:
        name = source.relative_to("in")
        data = isthmus.compress(source, quality=60)
        assert Path("packed", f"{name}.isth").read_bytes() == data
        assert Path("out", name).read_bytes() == render(isthmus.decompress(data), "png")


@pytest.fixture
def source(picture):
    """A picture, and a user's model as own.safetensors."""
    path = picture("in/a.png")
    shutil.copy(next(Path(isthmus.models.__file__).with_name("pretrained").glob("psnr*")), "own.safetensors")
    return path


def test_a_machine_outside_the_cluster_works_through_ray_client_and_is_told_so(scenario, source):
    Path("in/cut.png").write_bytes(source.read_bytes()[:-2000])
    result = scenario("from_outside")

    status, stderr, records = result["client"]
    assert (status, sorted(record["status"] for record in records)) == (1, ["done", "failed"]), stderr
    assert Path("out/a.png.isth").read_bytes() == isthmus.compress(source, model="own.safetensors")
    with pytest.raises(isthmus.IsthmusError) as raised:
        isthmus.compress("in/cut.png")
    assert f"isthmus: in/cut.png: {raised.value}" in stderr.splitlines()
    assert "Traceback" not in stderr and "a node of" not in stderr

    status, stderr, records = result["direct"]
    assert (status, records) == (1, [])
    reminder, error = stderr.splitlines()
    assert reminder.startswith("isthmus: still joining")
    assert error.startswith("isthmus: cannot use Ray at 127.0.0.1:6379")
    assert "itself a node of the cluster" in error and "ray://" in error


def test_a_local_cluster_takes_a_users_model_and_a_missing_cluster_is_one_line(
    scenario, source, picture, cli
):
    picture("in/b.jpg", (160, 120))
    result = scenario("local_cluster")

    status, stderr, _ = result["local"]
    assert status == 0, stderr
    assert Path("out/a.png.isth").read_bytes() == isthmus.compress(source, model="own.safetensors")
    status, stderr, records = result["archive"]
    assert status == 0 and "done" in [record["status"] for record in records], stderr
    assert cli("verify", "store", "--against", "in", "--identical").status == 0
    assert result["missing"] == [1, "isthmus: cannot reach Ray at 127.0.0.1:1: Connection refused\n", []]
