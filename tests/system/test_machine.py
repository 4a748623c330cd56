import os

import pytest

from isthmus.system.machine import available_cores, memory_budget

CORES, MEMORY = 16, 2**36
OTHER_MOUNT = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a file system from a process's groups, their mounts, and files under /sys/fs/cgroup."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(CORES), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 2**18, raising=False)

    def make(groups, mounts, files):
        tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        tree |= {"proc/self/cgroup": groups, "proc/self/mountinfo": OTHER_MOUNT + mounts}
        for name, text in tree.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return available_cores(tmp_path), 2 * memory_budget(tmp_path)

    return make


def version_2(shown="/", folder=""):
    return f"30 22 0:26 {shown} /sys/fs/cgroup{folder} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"


def version_1(shown="/"):
    return "".join(
        f"31 22 0:27 {shown} /sys/fs/cgroup/{name} rw - cgroup cgroup rw,{name}\n"
        for name in ("cpuset", "cpu,cpuacct", "memory")
    )


def limits_1(group, quota, memory):
    return {
        f"cpu,cpuacct/{group}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{group}/cpu.cfs_period_us": 100_000,
        f"memory/{group}/memory.limit_in_bytes": memory,
    }


def test_a_containers_limits_are_at_its_root_and_cores_round_up(machine):
    assert machine("0::/", version_2(), {"cpu.max": "150000 100000", "memory.max": 4000}) == (2, 4000)


def test_the_tightest_of_a_service_and_its_slices_holds_and_no_neighbours(machine):
    files = {
        "a.slice/cpu.max": "300000 100000",
        "a.slice/memory.max": 9000,
        "a.slice/b.slice/cpu.max": "max 100000",
        "a.slice/b.slice/memory.max": "max",
        "a.slice/b.slice/c:d.service/cpu.max": "800000 100000",
        "a.slice/b.slice/c:d.service/memory.high": 6000,
        "a.slice/other.service/cpu.max": "1000 100000",
        "a.slice/other.service/memory.max": 2,
    }
    assert machine("0::/a.slice/b.slice/c:d.service", version_2(), files) == (3, 6000)


def test_each_version_1_controller_has_its_own_group(machine):
    groups = "5:cpuset:/other\n4:memory:/b\n3:cpu,cpuacct:/a/inner\n1:name=systemd:/other\n0::/other"
    files = limits_1("a", 400_000, 2) | limits_1("a/inner", -1, 2) | limits_1("b", 1000, 8000)
    files |= limits_1("other", 1000, 2)
    assert machine(groups, version_1() + version_2(folder="/unified"), files) == (4, 8000)


def test_a_group_inside_a_container_is_found_under_the_part_that_is_mounted(machine):
    groups = "4:memory:/pod\\x2d1/job\n3:cpu,cpuacct:/pod\\x2d1/job"
    files = limits_1(".", 500_000, 9000) | limits_1("job", -1, 7000)
    assert machine(groups, version_1(shown="/pod\\134x2d1"), files) == (5, 7000)


@pytest.mark.parametrize(("group", "shown"), [("/../elsewhere", "/"), ("/", "/pod")])
def test_a_group_that_is_out_of_sight_gets_the_limits_of_the_mount(machine, group, shown):
    files = {"cpu.max": "200000 100000", "../elsewhere/cpu.max": "1000 100000"}
    assert machine(f"0::{group}", version_2(shown), files) == (2, MEMORY)


def test_limits_beyond_the_machine_change_nothing(machine):
    files = limits_1(".", 6_400_000, 2**63 - 4096)
    assert machine("4:memory:/\n3:cpu,cpuacct:/", version_1(), files) == (CORES, MEMORY)


def test_a_system_without_control_groups_has_the_whole_machine(machine, tmp_path):
    assert (available_cores(tmp_path), 2 * memory_budget(tmp_path)) == (CORES, MEMORY)
