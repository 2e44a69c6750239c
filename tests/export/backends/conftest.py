import pytest

from tests.support import ROOT
from voxkiln.export import backends
from voxkiln.pipeline import recipes
from voxkiln.runtime import backends as descriptors
from voxkiln.runtime import engines, targets

TOYS = ROOT / "tests" / "toys"


@pytest.fixture
def build_with_toys(voxkiln, monkeypatch, tmp_path):
    """`voxkiln build`, as if the toy family's and the toy back end's modules had been copied into their folders."""
    for folder, packages in {"family": (engines, recipes), "backend": (backends, descriptors, targets)}.items():
        for package in packages:
            monkeypatch.setattr(package, "__path__", [*package.__path__, str(TOYS / folder)])
    # The tests patch code, which no cache key would notice.
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))

    def run(*words):
        return voxkiln("build", *words, "until=export", f"out={tmp_path / 'out'}", "--config-dir", TOYS / "family")

    return run
