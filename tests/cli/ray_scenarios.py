"""The part of test_ray.py that runs inside its namespaces: `ray_scenarios.py FUNCTION TEMPORARY_FOLDER`."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path


def start(command_line):
    command = [sys.executable, "-m", "isthmus", *command_line.split(), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, lines=()):
    records = [json.loads(line) for line in (*lines, *process.stdout)]
    stderr = process.stderr.read()
    return process.wait(), stderr, records


def kill_a_node():
    """Two nodes with a CPU each. The head's is held back until the kill, so the other node has the work."""
    import ray
    from ray.cluster_utils import Cluster

    sizes = {"num_cpus": 1, "object_store_memory": 80 * 2**20}
    notice_soon = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    cluster = Cluster(shutdown_at_exit=False)
    cluster.add_node(**sizes, include_dashboard=False, _system_config=notice_soon)
    ray.init(cluster.address)
    held = ray.util.placement_group([{"CPU": 1}])
    assert held.wait(60)
    worker = cluster.add_node(**sizes)

    compress = start(f"compress in -o packed -q 60 --ray {cluster.address}")
    lines = [compress.stdout.readline() for _ in range(4)]
    compress.send_signal(signal.SIGSTOP)  # so that it cannot finish before the kill, however slow that is
    cluster.remove_node(worker, allow_graceful=False)
    written = len(list(Path("packed").rglob("*.isth")))
    ray.util.remove_placement_group(held)
    compress.send_signal(signal.SIGCONT)
    result = {"compress": finish(compress, filter(None, lines)), "written_at_kill": written}

    finish(start("decompress packed/0/0.png.isth -o out/0/"))
    result["decompress"] = finish(start(f"decompress packed -o out --ray {cluster.address}"))
    result["nodes_alive"] = sorted(node["Alive"] for node in ray.nodes())
    return result


def local_cluster():
    return {
        "local": finish(start("compress in -o out --model own.safetensors --ray local --threads 1")),
        "missing": finish(start("compress in -o out --ray 127.0.0.1:1")),
    }


def raise_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], (
        "this must run in an empty network namespace"
    )
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    raise_loopback()
    os.environ.pop("RAY_ADDRESS", None)
    # Ray keeps its cluster's token in the home folder.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_TMPDIR=sys.argv[2], HOME=sys.argv[2])
    Path("result.json").write_text(json.dumps(globals()[sys.argv[1]]()))
    os._exit(0)  # the namespace ends the cluster, and faster than Ray would
