import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from bench import environments
from tests.support import ROOT, unavailable
from voxkiln.pipeline.cli import main

# Each family keeps its fixtures in its own module.
pytest_plugins = [f"tests.{path.stem}" for path in sorted((ROOT / "tests").glob("*_support.py"))]

TIME_LIMITS = {"real": 20 * 60, "acceptance": 6 * 3600}

settings.register_profile("voxkiln", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("voxkiln")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests run in two processes. Those that share costly bundles stay together, so that each is built once."""
    for item in items:
        # Building it simulates the card's arithmetic, which takes a minute.
        if "supertonic_adopted" in item.fixturenames:
            item.add_marker(pytest.mark.real)
        for tier, seconds in TIME_LIMITS.items():
            if item.get_closest_marker(tier):
                item.add_marker(pytest.mark.timeout(seconds))
        if "ljspeech_voice" in item.fixturenames and "kokoro_build" not in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("voices"))
        elif (
            {"kokoro_stand_in", "supertonic_dynamic"} & set(item.fixturenames)
            or re.search(
                "kokoro|supertonic|omnivoice|native|targets|serve|reproduce|precision", item.nodeid.partition("::")[0]
            )
            or ("verification" in item.nodeid and re.search("kokoro|supertonic|omnivoice|setting|pass_mark", item.name))
        ):
            item.add_marker(pytest.mark.xdist_group("exports"))
        elif item.get_closest_marker("real") or "tiny_voice" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("voices"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXKILN_CACHE", str(tmp_path_factory.mktemp("cache")))
        # No test downloads UTMOS. The one for its real weights is given them in VOXKILN_TEST_UTMOS.
        patch.setenv("VOXKILN_UTMOS", "null")
        # Nor does any download CAM++. Those that need it take it from tests/speaker_models.py.
        patch.setenv("VOXKILN_SPEAKER_MODEL", "null")
        yield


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
