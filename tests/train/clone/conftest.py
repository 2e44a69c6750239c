"""A corpus that eSpeak says, and a clone of the narrow Kokoro stand-in that is fitted to it."""

import pytest

from tests.support import build
from tests.train.clone.corpora import STAND_IN, UNSCORED, write_corpus


@pytest.fixture(scope="session")
def spoken_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("private-speaker"))


@pytest.fixture(scope="session")
def stand_in_clone(spoken_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("clone")
    (lexicon := tmp_path_factory.mktemp("lexicon") / "words.tsv").write_text("kiln\tkill\n")
    keys = f"lexicon={lexicon}", "speed=1.1", "release.name=Ann", "release.license=cc-by-4.0"
    return build("clone", out, f"data={spoken_corpus}", *STAND_IN, *UNSCORED, *keys).parent
