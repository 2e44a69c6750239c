import os
import subprocess
import sys

import pytest

from voxkiln.runtime import cores
from voxkiln.runtime.targets.cpu import Cpu


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 12),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 12),
    ],
)
def test_affinity_and_quotas_limit_the_threads(tmp_path, monkeypatch, own, files, expected):
    """On a fake of the kernel's files."""
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delenv("VOXKILN_THREADS", raising=False)
    assert cores.usable_cores() == Cpu().session_options().intra_op_num_threads == expected


@pytest.mark.real
def test_a_command_tells_openmp_before_torch_loads():
    code = (
        "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}); os.cpu_count = lambda: 8;"
        "from voxkiln.pipeline.cli import main; main(['cache', 'list']); import torch; print(torch.get_num_threads())"
    )
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key} | {
        "OMP_DISPLAY_ENV": "verbose"
    }
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == "1" and "GOMP_SPINCOUNT = '3000'" in done.stderr
