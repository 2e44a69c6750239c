import pytest

from tests.support import omnivoice as omnivoice_support
from tests.support.serve import serving
from voxkiln.runtime.serve.limits import Limits
from voxkiln.runtime.serve.models import Listing, opened, recordings_in


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    omnivoice_support.recording(folder / "Ann Lee.wav")
    (folder / "Ann Lee.txt").write_text(omnivoice_support.WORDS)
    return folder


@pytest.fixture(scope="session")
def small_bundles(tiny_voice, kokoro_stand_in, supertonic_dynamic):
    omnivoice = omnivoice_support.bundle()
    return {"tiny": tiny_voice, "koko": kokoro_stand_in(), "super": supertonic_dynamic, "omni": omnivoice}


@pytest.fixture(scope="session")
def models(small_bundles, recordings):
    listings = [Listing(name, path) for name, path in small_bundles.items()]
    with opened(listings, recordings_in(recordings), Limits().queue) as found:
        yield {model.name: model for model in found}


@pytest.fixture(scope="session")
def server(models):
    with serving(list(models.values())) as address:
        yield address
