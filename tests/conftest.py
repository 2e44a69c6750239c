"""What tests in several folders share. The costly bundles are built once for each process."""

import gc
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from bench import environments
from tests.support import ROOT, build, unavailable
from tests.support.hub import MockHub
from tests.support.phoonnx import Phoonnx
from tests.support.release import FOLDERS, RELEASE
from tests.support.supertonic import SMALL, changed_source, fake_axmodels
from tests.support.vits import QUICK, TEXTS, write_corpus
from voxkiln.pipeline.cli import main
from voxkiln.pipeline.running.cache import Cache
from voxkiln.pipeline.running.pruning import entries

TIME_LIMITS = {"real": 20 * 60, "acceptance": 6 * 3600}
# What a process keeps in its cache from one test file to the next. The stand-ins fit, and real weights do not.
KEPT_CACHE_BYTES = 300_000_000

settings.register_profile("voxkiln", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("voxkiln")


def pytest_collection_finish():
    """The libraries that the tests have imported are no garbage, and searching them for some took 8% of the time."""
    gc.freeze()
    gc.set_threshold(10_000)


def pytest_sessionfinish():
    # Extensions report whatever is left uncollected at exit as a leak.
    gc.unfreeze()


def pytest_terminal_summary(terminalreporter):
    """A full disk fails tests with all kinds of errors, so its state is shown beside them."""
    free = shutil.disk_usage(tempfile.gettempdir()).free
    terminalreporter.write_line(f"{free / 1e9:.1f} GB are free in {tempfile.gettempdir()}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Building it simulates the card's arithmetic, which takes a minute.
        if "supertonic_adopted" in item.fixturenames:
            item.add_marker(pytest.mark.real)
        for tier, seconds in TIME_LIMITS.items():
            if item.get_closest_marker(tier):
                item.add_marker(pytest.mark.timeout(seconds))
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


def group_of(item):
    """Tests that share a costly bundle run in one process, so that it is built once. Any other file is a group."""
    file = item.nodeid.partition("::")[0]
    if "ljspeech_voice" in item.fixturenames:
        return "ljspeech"
    if "export/page/" in file:
        return "pages"
    if (
        {"kokoro_stand_in", "supertonic_source"} & set(item.fixturenames)
        or re.search("kokoro|supertonic|omnivoice|native|targets|serve|reproduce|precision", file)
        or ("verification" in file and re.search("kokoro|supertonic|omnivoice|setting|pass_mark", item.name))
    ):
        return "stand-ins"
    return file


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXKILN_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        # No test downloads UTMOS. The one for its real weights is given them in VOXKILN_TEST_UTMOS.
        patch.setenv("VOXKILN_UTMOS", "null")
        # Nor does any download CAM++. Those that need it take it from tests/support/speaker_models.py.
        patch.setenv("VOXKILN_SPEAKER_MODEL", "null")
        yield folder


@pytest.fixture(scope="module", autouse=True)
def small_cache(own_cache):
    yield
    kept = 0
    for entry in sorted(entries(Cache(own_cache), ("stages", "native", "u16")), key=lambda each: each.idle_days):
        if kept + entry.bytes <= KEPT_CACHE_BYTES:
            kept += entry.bytes
        else:
            entry.delete()


@pytest.fixture(scope="module")
def module_path(tmp_path_factory):
    """Makes folders that are deleted when the test file is done. Those of `tmp_path_factory` last for the whole run."""
    root = tmp_path_factory.mktemp("module")
    yield lambda name: Path(tempfile.mkdtemp(prefix=name, dir=root))
    shutil.rmtree(root)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refused(self, *words):
        """Exit 2, with a last error that holds each of `words`."""
        assert self.code == 2, self.err
        message = self.err[self.err.rindex("error: ") :]
        assert len(message.splitlines()) <= 2, message
        for word in words:
            assert str(word) in message


@pytest.fixture
def voxkiln(capsys):
    """Run the command line in this process."""

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("VOXKILN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        unavailable("set VOXKILN_TEST_DATA to the folder that docs/testing.md describes")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def peer_python():
    """The interpreter of an environment with `tests/peers/NAME.txt` installed. Peers' pins clash with ours."""
    return environments.peer_python


@pytest.fixture
def stored(tmp_path):
    def unpack(name):
        with tarfile.open(ROOT / "tests" / "formats" / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path / name, filter="data")
        return tmp_path / name

    return unpack


@pytest.fixture
def mock_hub(tmp_path_factory):
    with MockHub(tmp_path_factory.mktemp("hub")) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture(scope="session")
def kokoro_build(tmp_path_factory):
    """The bundle for these keys. Asking again for the same keys costs nothing."""
    return cache(lambda *keys: build("kokoro", tmp_path_factory.mktemp("kokoro"), "until=export", *keys))


@pytest.fixture(scope="session")
def kokoro_stand_in(kokoro_build):
    return lambda format="audiocpp", *keys: kokoro_build(
        "source=stand-in", "languages=en-us,es", f"format={format}", *keys
    )


@pytest.fixture
def phoonnx(peer_python, tmp_path, monkeypatch):
    # OpenVoiceOS reads and writes its settings here.
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    return Phoonnx(peer_python("phoonnx"), tmp_path)


@pytest.fixture(scope="session")
def released_voxkiln(tmp_path_factory):
    """Runs that release's command line, with a cache of its own."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, *FOLDERS], cwd=ROOT, capture_output=True)
    if archive.returncode:
        unavailable(f"commit {RELEASE} is not in this clone: git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "voxkiln", filter="data")
    # A regular package hides the installed one.
    (folder / "voxkiln" / "__init__.py").touch()

    def run(*words):
        own = {"PYTHONPATH": str(folder), "VOXKILN_CACHE": str(folder / "cache"), "ORT_DISABLE_TELEMETRY": "1"}
        command = [sys.executable, "-P", "-m", "voxkiln.pipeline.cli", *map(str, words)]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture(scope="session")
def supertonic_unsimplified(tmp_path_factory):
    from voxkiln.export.supertonic.options import StandInOptions
    from voxkiln.export.supertonic.stand_in.release import write_stand_in

    folder = tmp_path_factory.mktemp("supertonic")
    write_stand_in(StandInOptions(width=16, simplify=False), folder)
    return folder


@pytest.fixture(scope="session")
def supertonic_source(supertonic_unsimplified, tmp_path_factory):
    from voxkiln.convert.rewrites.fix_shapes import simplified

    folder = tmp_path_factory.mktemp("simplified")
    return changed_source(supertonic_unsimplified, folder, lambda model: model.CopyFrom(simplified(model)))


@pytest.fixture(scope="session")
def supertonic_dynamic(supertonic_source, tmp_path_factory):
    words = (f"source={supertonic_source}", "format=onnx", "eval.count=1")
    return build("supertonic", tmp_path_factory.mktemp("dynamic"), *words)


@pytest.fixture(scope="session")
def supertonic_static(supertonic_source, tmp_path_factory):
    words = (f"source={supertonic_source}", *SMALL, "pulsar2=", "until=export")
    return build("supertonic", tmp_path_factory.mktemp("static"), *words)


@pytest.fixture(scope="session")
def supertonic_adopted(supertonic_source, supertonic_static, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopted")
    compiled = fake_axmodels(supertonic_static, folder / "compiled")
    return build("supertonic", folder, f"source={supertonic_source}", *SMALL, f"compiled={compiled}", "until=export")


@pytest.fixture
def fake_axengine(monkeypatch):
    from tests.fakes import fake_axengine

    monkeypatch.setitem(sys.modules, "axengine", fake_axengine)
    return fake_axengine


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def tiny_voice(tiny_corpus, tmp_path_factory):
    """The bundle of a tiny voice after three steps from scratch."""
    return build("voice", tmp_path_factory.mktemp("voice"), f"data={tiny_corpus}", "trainer.max_steps=3", *QUICK)


@pytest.fixture(scope="session")
def two_speaker_voice(tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("corpus"), [f"{'ab'[n % 2]}|{text}" for n, text in enumerate(TEXTS)])
    keys = (f"data={corpus}", "metadata.columns=id,speaker,text", "trainer.max_steps=1", "until=export", *QUICK)
    return build("voice", tmp_path_factory.mktemp("voice"), *keys)


@pytest.fixture(scope="session")
def ljspeech_voice(tmp_path_factory):
    """The bundle of a published voice. For real tests only."""
    out = tmp_path_factory.mktemp("ljspeech")
    return build("vits", out, "source=en_US-ljspeech-medium", "eval.whisper=base", "eval.count=5")
