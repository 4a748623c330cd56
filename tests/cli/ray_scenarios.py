"""The part of test_ray.py that runs inside its namespaces: `ray_scenarios.py FUNCTION TEMPORARY_FOLDER`."""

import fcntl
import json
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

# Ray finds a machine's node among its processes, so a command that sees none is on a machine outside.
OUTSIDE = ["unshare", "--pid", "--fork", "--mount-proc"]
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def start(command_line, launcher=()):
    command = [*launcher, sys.executable, "-m", "isthmus", *command_line.split(), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, lines=()):
    records = [json.loads(line) for line in (*lines, *process.stdout)]
    stderr = process.stderr.read()
    return process.wait(), stderr, records


def kill_a_node():
    """Two nodes with a CPU each. The head's is held back until the kill, so the other node has the work."""
    os.environ.update(LOOPBACK_ONLY)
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
    result["verify"] = finish(start(f"verify packed --against in --ray {cluster.address}"))
    result["nodes_alive"] = sorted(node["Alive"] for node in ray.nodes())
    return result


def local_cluster():
    return {
        "local": finish(start("compress in -o out --model own.safetensors --ray local --threads 1")),
        "archive": finish(start("archive in -o store --ray local --threads 1")),
        "missing": finish(start("compress in -o out --ray 127.0.0.1:1")),
    }


def from_outside():
    os.environ.update(LOOPBACK_ONLY, RAY_AUTH_TOKEN=secrets.token_hex())  # `ray start` makes no token itself
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # or the head can crash as it forks a server for the client
    head = "start --head --port 6379 --ray-client-server-port 10001 --node-ip-address 127.0.0.1 --num-cpus 1"
    small = f"--include-dashboard false --object-store-memory {80 * 2**20}"
    subprocess.run([sys.executable, "-m", "ray.scripts.scripts", *f"{head} {small}".split()], check=True)
    impatient = ["env", "RAY_gcs_server_request_timeout_seconds=12", *OUTSIDE]
    direct = start("compress in -o direct --ray 127.0.0.1:6379", impatient)
    client = start("compress in -o out --model own.safetensors --ray ray://127.0.0.1:10001", OUTSIDE)
    return {"client": finish(client), "direct": finish(direct)}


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
