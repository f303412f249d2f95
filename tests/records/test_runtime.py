import os

import pytest

from emotune.records.runtime import usable_cores

V2 = "- cgroup2 cgroup2 rw,nsdelegate"
V1 = "- cgroup cgroup rw,cpu,cpuacct"


def quota_v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "root", "kind", "files", "cores"),
    [
        ("0::/", "/", V2, {"cpu.max": "200000 100000"}, 2),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, 48),
        ("0::/", "/", V2, {"cpu.max": "10000 100000"}, 1),
        ("0::/", "/", V2, {"cpu.max": "125000 50000"}, 3),
        ("0::/", "/", V2, {"cpu.max": "6400000 100000"}, 48),
        ("0::/pod/job", "/", V2, {"pod/cpu.max": "400000 100000", "pod/job/cpu.max": "800000 100000"}, 4),
        ("0::/pod/job", "/", V2, {"pod/job/cpu.max": "300000 100000", "other/cpu.max": "100000 100000"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/", "/docker/a", V1, quota_v1(".", 200_000), 2),
        ("2:cpu,cpuacct:/docker/a/job", "/docker/a", V1, quota_v1(".", -1) | quota_v1("job", 500_000), 5),
        ("2:cpu,cpuacct:/", "/", V1, quota_v1(".", -1), 48),
        ("2:cpu,cpuacct:/docker/b", "/docker/a", V1, quota_v1(".", 200_000), 48),
        (None, "/", V2, {}, 48),
    ],
)
def test_the_tightest_quota_above_the_process_limits_its_cores(tmp_path, monkeypatch, groups, root, kind, files, cores):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    if groups:
        (tmp_path / "cgroup").write_text(f"{groups}\n")
        mounts = f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 {root} {tmp_path} rw shared:9 {kind}\n"
        (tmp_path / "mountinfo").write_text(mounts)
    monkeypatch.setattr("emotune.records.runtime._PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48), raising=False)
    assert usable_cores() == cores
